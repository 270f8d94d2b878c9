//! Lets each stage say when it is at work, for `--time` and `mycc compare`. Unless a meter is set, this costs one load.

use std::sync::OnceLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    Read,
    /// Preprocessing and parsing, and whatever of a front end does not say otherwise.
    Parse,
    /// Checking, and writing the IR.
    Check,
    Optimise,
    /// Bytecode or machine code.
    Generate,
    Link,
    Load,
}

pub trait Meter: Sync {
    /// Charges this thread's time to `work` from now on, and gives what it was charged to.
    fn switch(&self, work: Option<Work>) -> Option<Work>;
    fn add_code(&self, bytes: usize);
    fn program_starts(&self);
}

static METER: OnceLock<&'static dyn Meter> = OnceLock::new();

pub fn set(meter: &'static dyn Meter) {
    _ = METER.set(meter);
}

/// Goes back to the work that was interrupted, when dropped.
#[must_use]
pub struct Working(Option<Work>);

pub fn start(work: Work) -> Working {
    Working(METER.get().and_then(|meter| meter.switch(Some(work))))
}

impl Drop for Working {
    fn drop(&mut self) {
        METER.get().map(|meter| meter.switch(self.0));
    }
}

/// Counts bytecode or machine code that has been generated.
pub fn add_code(bytes: usize) {
    METER.get().inspect(|meter| meter.add_code(bytes));
}

/// Says that the program's own code is about to run.
pub fn program_starts() {
    METER.get().inspect(|meter| meter.program_starts());
}
