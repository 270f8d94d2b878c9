//! The options that concern the machine, which every command that compiles accepts.

use std::path::PathBuf;

use mycc_linker::{Binding, Form, Overlays};

use super::{take_number, take_switch};
use crate::cli::Arguments;
use crate::failure::{Failure, Outcome};

#[derive(Clone, Default, PartialEq)]
pub struct Settings {
    pub link: LinkSettings,
    pub run: RunSettings,
}

#[derive(Clone, Default, PartialEq)]
pub struct LinkSettings {
    pub form: Option<Form>,
    pub origin: Option<u64>,
    pub map: Option<PathBuf>,
    pub binding: Option<Binding>,
    regions: Vec<String>,
    tree: Option<String>,
}

#[derive(Clone, Default, PartialEq)]
pub struct RunSettings {
    pub base: Option<u64>,
    pub max_steps: Option<u64>,
    pub translates: Translates,
    pub traces_cpu: bool,
    pub traces_loader: bool,
    pub stats: bool,
    pub memory_map: bool,
    pub gc: bool,
    pub leaks: bool,
}

/// Which of a guest's code is translated for the host.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Translates {
    None,
    #[default]
    Hot,
    All,
}

impl Settings {
    /// Takes the next option if it is one of these.
    pub fn take(&mut self, arguments: &mut Arguments) -> Outcome<bool> {
        Ok(arguments.peek().starts_with("--") && (self.link.take(arguments)? || self.run.take(arguments)?))
    }

    pub fn is_used(&self) -> bool {
        *self != Self::default()
    }
}

impl LinkSettings {
    fn take(&mut self, arguments: &mut Arguments) -> Outcome<bool> {
        if let Some(form) = arguments.choice("--form", &Form::ALL.map(|form| (form.name(), form)))? {
            self.form = Some(form);
        } else if let Some(origin) = take_number(arguments, "--origin")? {
            self.origin = Some(origin);
        } else if let Some(path) = arguments.value("--map")? {
            self.map = Some(path.into());
        } else if let Some(binding) =
            arguments.choice("--bind", &[("load", Binding::AtLoad), ("lazy", Binding::Lazy)])?
        {
            self.binding = Some(binding);
        } else if let Some(region) = arguments.value("--overlay-region")? {
            self.regions.push(region.to_string_lossy().into());
        } else if let Some(tree) = arguments.value("--overlay-tree")? {
            self.tree =
                Some(self.tree.take().map(|earlier| earlier + ",").unwrap_or_default() + &tree.to_string_lossy());
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    pub fn overlays(&self) -> Outcome<Overlays> {
        let overlays = match &self.tree {
            Some(_) if !self.regions.is_empty() => {
                Err("a module's overlays are in regions or in a tree, not both".into())
            }
            Some(tree) => Overlays::tree(tree),
            None => Overlays::regions(&self.regions),
        };
        overlays.map_err(Failure::Usage)
    }
}

impl RunSettings {
    fn take(&mut self, arguments: &mut Arguments) -> Outcome<bool> {
        if let Some(base) = take_number(arguments, "--base")? {
            self.base = Some(base);
        } else if let Some(steps) = take_number(arguments, "--max-steps")? {
            self.max_steps = Some(steps);
        } else if let Some(translates) = arguments
            .choice("--translate", &[("none", Translates::None), ("hot", Translates::Hot), ("all", Translates::All)])?
        {
            self.translates = translates;
        } else {
            let switches = [
                ("--trace --trace=cpu", &mut self.traces_cpu),
                ("--trace=loader", &mut self.traces_loader),
                ("--stats", &mut self.stats),
                ("--memory-map", &mut self.memory_map),
                ("--gc", &mut self.gc),
                ("--leaks", &mut self.leaks),
            ];
            return Ok(take_switch(arguments, switches));
        }
        Ok(true)
    }
}
