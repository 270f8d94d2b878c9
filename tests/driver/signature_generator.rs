//! Generates C functions with seeded signatures, and calls to them. Each side prints every scalar that it receives.

use std::fmt::Write;

use fastrand::Rng;

const RECORD_COUNT: usize = 60;
const FUNCTION_COUNT: usize = 60;

pub struct Program {
    /// With `CALLBACKS` defined, it has `main`, which gives the functions' addresses to the caller.
    pub callees: String,
    pub caller: String,
}

/// A scalar within a value. In both templates `@` stands for the value, and in `store`, `#` for a number.
#[derive(Clone)]
struct Leaf {
    store: String,
    load: String,
}

#[derive(Clone)]
struct CType {
    name: String,
    leaves: Vec<Leaf>,
    /// The default argument promotions change it, so it cannot be variadic or the last named parameter.
    is_promoted: bool,
}

impl Leaf {
    fn new(store: &str, load: &str) -> Self {
        Self { store: store.to_owned(), load: load.to_owned() }
    }

    fn of_lvalue(lvalue: &str) -> Self {
        Self::new(&format!("{lvalue} = #"), lvalue)
    }

    fn substitute(&self, lvalue: &str) -> Self {
        Self::new(&self.store.replace('@', lvalue), &self.load.replace('@', lvalue))
    }
}

struct Generator {
    random: Rng,
    header: String,
    /// Floats are listed several times, since most rules are about them.
    scalars: Vec<CType>,
    vectors: Vec<CType>,
    records: Vec<CType>,
}

pub fn generate_calls(seed: u64, has_long_double: bool) -> Program {
    let header =
        "#include <stdarg.h>\nint printf(const char *, ...);\nvoid run_calls(void *const *table);\n".to_owned();
    let (scalars, vectors, records) = Default::default();
    let mut generator = Generator { random: Rng::with_seed(seed), header, scalars, vectors, records };
    generator.add_scalars(has_long_double);
    generator.add_vectors();
    (0..RECORD_COUNT).for_each(|index| generator.add_record(index));
    let (definitions, calls): (String, String) = (0..FUNCTION_COUNT).map(|index| generator.add_function(index)).unzip();
    let table: String = (0..FUNCTION_COUNT).map(|index| format!("f{index}, ")).collect();
    let header = generator.header;
    Program {
        callees: format!(
            "{header}{definitions}#ifdef CALLBACKS\nint main(void) {{ run_calls((void *[]){{ {table} }}); }}\n#endif\n"
        ),
        caller: format!(
            "{header}#ifdef CALLBACKS\n#define CALLEE(index) ((__typeof__(f##index) *)table[index])\n#else\n\
             #define CALLEE(index) f##index\nint main(void) {{ run_calls(0); }}\n#endif\n\
             void run_calls(void *const *table) {{\n{calls}}}\n"
        ),
    }
}

impl Generator {
    fn add_scalars(&mut self, has_long_double: bool) {
        let mut add = |name: &str, leaves: Vec<Leaf>| {
            let is_promoted = ["signed char", "unsigned short", "float"].contains(&name);
            self.scalars.push(CType { name: name.to_owned(), leaves, is_promoted });
        };
        let integers = ["signed char", "unsigned short", "int", "unsigned", "long"];
        for name in integers.into_iter().chain(["float", "double"].repeat(4)) {
            add(name, vec![Leaf::of_lvalue("@")]);
        }
        add("__int128", vec![Leaf::new("@ = (__int128)# * #", "(@ >> 64) ^ @")]);
        add("__typeof__(void *)", vec![Leaf::new("@ = (void *)#", "@")]);
        let parts = || vec![Leaf::of_lvalue("__real__ @"), Leaf::of_lvalue("__imag__ @")];
        ["_Complex float", "_Complex double", "_Complex short"].into_iter().for_each(|name| add(name, parts()));
        if has_long_double {
            add("long double", vec![Leaf::of_lvalue("@")]);
            add("_Complex long double", parts());
        }
    }

    fn add_vectors(&mut self) {
        for (lane, lane_size) in [("signed char", 1), ("int", 4), ("long", 8), ("float", 4), ("double", 8)] {
            for size in [4, 8, 16, 16, 16, 32, 64].into_iter().filter(|size| (1..=16).contains(&(size / lane_size))) {
                let name = format!("vector{}", self.vectors.len());
                _ = writeln!(self.header, "typedef {lane} {name} __attribute__((vector_size({size})));");
                let leaves = (0..size / lane_size).map(|index| Leaf::of_lvalue(&format!("@[{index}]"))).collect();
                self.vectors.push(CType { name, leaves, is_promoted: false });
            }
        }
    }

    /// `weights` are those of scalars, vectors and records.
    fn choose_type(&mut self, weights: [usize; 3]) -> CType {
        let groups = [&self.scalars, &self.vectors, &self.records].into_iter().zip(weights);
        let weighted = groups.flat_map(|(group, weight)| std::iter::repeat_n(group, weight));
        let weighted: Vec<_> = weighted.filter(|group| !group.is_empty()).collect();
        let group = weighted[self.random.usize(..weighted.len())];
        group[self.random.usize(..group.len())].clone()
    }

    /// Returns the member's declaration and its scalars.
    fn generate_member(&mut self, name: &str) -> (String, Vec<Leaf>) {
        let lvalue = format!("@.{name}");
        if self.random.u8(..6) == 0 {
            let (base, limit) = self.random.choice([("unsigned char", 8), ("int", 32), ("long", 64)]).unwrap();
            let width = if self.random.bool() { self.random.u8(1..=limit) } else { limit >> self.random.u8(..2) };
            return match self.random.u8(..4) {
                0 => (format!("{base} : 0;"), Vec::new()),
                1 => (format!("{base} : {width};"), Vec::new()),
                _ => (format!("{base} {name} : {width};"), vec![Leaf::of_lvalue(&lvalue)]),
            };
        }
        let ty = std::iter::repeat_with(|| self.choose_type([7, 1, 2])).find(|ty| ty.leaves.len() <= 16).unwrap();
        let (suffix, elements) = match self.random.u8(..12) {
            length @ 0..=2 => (format!("[{length}]"), (0..length).map(|index| format!("{lvalue}[{index}]")).collect()),
            3 => (format!(" __attribute__((aligned({})))", 8 << self.random.u8(..4)), vec![lvalue]),
            _ => (String::new(), vec![lvalue]),
        };
        let leaves = elements.iter().flat_map(|element| ty.leaves.iter().map(|leaf| leaf.substitute(element)));
        (format!("{} {name}{suffix};", ty.name), leaves.collect())
    }

    fn add_record(&mut self, index: usize) {
        let is_union = self.random.u8(..4) == 0;
        let member_count = self.random.choice([0, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3]).unwrap();
        let (members, mut leaves): (String, Vec<_>) =
            (0..member_count).map(|member| self.generate_member(&format!("m{member}"))).unzip();
        if is_union && !leaves.is_empty() {
            leaves = vec![leaves.swap_remove(self.random.usize(..leaves.len()))];
        }
        let attribute = if self.random.u8(..8) == 0 { "__attribute__((packed))" } else { "" };
        let (keyword, name) = (if is_union { "union" } else { "struct" }, format!("record{index}"));
        _ = writeln!(self.header, "typedef {keyword} {attribute} {{ {members} }} {name};");
        self.records.push(CType { name, leaves: leaves.concat(), is_promoted: false });
    }

    fn define_variable(&mut self, name: &str, ty: &CType) -> String {
        let assign =
            |leaf: &Leaf| leaf.substitute(name).store.replace('#', &(self.random.i64(..) >> 2).to_string()) + ";";
        format!("{} {name}; {}", ty.name, ty.leaves.iter().map(assign).collect::<String>())
    }

    /// Returns the function's definition and a statement that calls it.
    fn add_function(&mut self, function: usize) -> (String, String) {
        let count = self.random.usize(1..14);
        let named_count = if self.random.bool() { count } else { self.random.usize(1..=count) };
        let choose_param = |index: usize| {
            let mut candidates = std::iter::repeat_with(|| self.choose_type([2, 1, 5]));
            (format!("a{index}"), candidates.find(|ty| index + 1 < named_count || !ty.is_promoted).unwrap())
        };
        let params: Vec<(String, CType)> = (0..count).map(choose_param).collect();
        let result = self.choose_type([2, 1, 5]);
        let named: Vec<_> = params[..named_count].iter().map(|(name, ty)| format!("{} {name}", ty.name)).collect();
        let (ellipsis, mut body) = match named_count < count {
            true => (", ...", format!("va_list list; va_start(list, a{});", named_count - 1)),
            false => ("", String::new()),
        };
        let heading = format!("{} f{function}({}{ellipsis})", result.name, named.join(", "));
        _ = writeln!(self.header, "{heading};");
        let mut variables = String::new();
        for (index, (name, ty)) in params.iter().enumerate() {
            if index >= named_count {
                _ = write!(body, "{0} {name} = va_arg(list, {0});", ty.name);
            }
            body += &print_scalars(name, ty);
            variables += &self.define_variable(name, ty);
        }
        let arguments = params.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ");
        let call = format!("{} r = CALLEE({function})({arguments}); {}", result.name, print_scalars("r", &result));
        (
            format!("{heading} {{ {body} {} return r; }}\n", self.define_variable("r", &result)),
            format!("{{ {variables} {call} printf(\"\\n\"); }}\n"),
        )
    }
}

fn print_scalars(name: &str, ty: &CType) -> String {
    ty.leaves.iter().map(|leaf| format!("printf(\"{name}=%ld \", (long)({}));", leaf.substitute(name).load)).collect()
}
