//! GNU attributes: what they ask for, and those that change a type.

use mycc_ir::{Hook, Inlining, Visibility};
use mycc_lexer::c::vocabulary::{AttributeClass, attribute_name, classify_attribute};
use mycc_parser::c::ast;
use mycc_source::{Name, Span};

use super::Checker;
use crate::c::globals::{Format, Properties};
use crate::c::types::{Integer, Type, TypeKind};

const MAX_ALIGNMENT: i128 = 1 << 28;
const MAX_LANES: u64 = 256;

/// The sum of some attributes.
#[derive(Clone, Copy, Default)]
pub(super) struct Attributes {
    pub properties: Properties,
    pub packed: bool,
    pub transparent: bool,
    pub alias: Option<Name>,
    pub weakref: bool,
    pub cleanup: Option<ast::Identifier>,
    vector_size: Option<(u64, Span)>,
    mode: Option<ast::Identifier>,
}

fn identifier(expr: &ast::Expr) -> Option<ast::Identifier> {
    if let ast::ExprKind::Name(name) = expr.kind { Some(ast::Identifier { name, span: expr.span }) } else { None }
}

impl Checker {
    #[inline]
    pub(super) fn attributes(&mut self, mut sum: Attributes, list: &[ast::Attribute]) -> Attributes {
        for attribute in list {
            let ast::Identifier { name, span } = attribute.name;
            let (errors, name) = (self.errors, attribute_name(name.as_str()));
            match classify_attribute(name) {
                AttributeClass::Unsupported => self.error(span, format!("the attribute `{name}` is not supported")),
                AttributeClass::Unknown => {
                    self.warning(span, format!("`{name}` is not a known attribute, so it is ignored"))
                }
                _ if self.attribute(name, attribute, &mut sum).is_none() && self.errors == errors => {
                    self.error(span, format!("the attribute `{name}` does not take these arguments"));
                }
                _ => {}
            }
        }
        sum
    }

    fn attribute(&mut self, name: &str, attribute: &ast::Attribute, sum: &mut Attributes) -> Option<()> {
        let properties = &mut sum.properties;
        match (name, attribute.arguments) {
            ("aligned", []) => properties.alignment = properties.alignment.max(16),
            ("aligned", [alignment]) => properties.alignment = properties.alignment.max(self.alignment(alignment)?),
            ("packed", []) => sum.packed = true,
            ("transparent_union", []) => sum.transparent = true,
            ("weak", []) => properties.weak = true,
            ("used", []) => properties.used = true,
            ("noreturn" | "_Noreturn", []) => properties.never_returns = true,
            ("returns_twice", []) => properties.returns_twice = true,
            ("gnu_inline", []) => properties.gnu_inline = true,
            ("common" | "nocommon", []) => properties.common = Some(name == "common"),
            ("always_inline", []) => properties.inlining = Some(Inlining::Always),
            ("noinline" | "noipa", []) => properties.inlining = Some(Inlining::Never),
            // The optimiser never infers from types that two accesses are apart.
            ("may_alias", []) => {}
            ("constructor" | "destructor", [] | [_]) => {
                let priority = match attribute.arguments {
                    [priority] => u16::try_from(self.integer_constant(priority, "a priority")?).ok()?,
                    _ => Hook::DEFAULT_PRIORITY,
                };
                *if name == "constructor" { &mut properties.constructor } else { &mut properties.destructor } =
                    Some(priority);
            }
            ("visibility", [visibility]) => {
                let visibility = self.string_text(visibility)?;
                properties.visibility = Some(Visibility::from_name(&visibility.replace("internal", "hidden"))?);
            }
            ("alias", [target]) => sum.alias = Some(Name::new(&self.string_text(target)?)),
            ("weakref", [] | [_]) => {
                sum.weakref = true;
                sum.alias = attribute
                    .arguments
                    .first()
                    .and_then(|target| Some(Name::new(&self.string_text(target)?)))
                    .or(sum.alias);
            }
            ("cleanup", [function]) => sum.cleanup = Some(identifier(function)?),
            ("mode", [mode]) => sum.mode = Some(identifier(mode)?),
            ("vector_size", [size]) => {
                sum.vector_size = Some((self.integer_constant(size, "a vector's size")? as u64, size.span))
            }
            ("format", [style, string, first]) => {
                let style = attribute_name(identifier(style)?.name.as_str()).trim_start_matches("gnu_");
                let (string, first) =
                    (self.integer_constant(string, "a position")?, self.integer_constant(first, "a position")?);
                if matches!(style, "printf" | "scanf") && string > 0 && first > string {
                    let (string, first_argument) = (string as usize - 1, first as usize - 1);
                    properties.format = Some(Format { scans: style == "scanf", string, first_argument });
                }
            }
            _ => return None,
        }
        Some(())
    }

    /// The value of `_Alignas(n)` or `aligned(n)`, where 0 asks for nothing.
    pub(super) fn alignment(&mut self, expr: &ast::Expr) -> Option<u32> {
        let alignment = self.integer_constant(expr, "an alignment")?;
        if !(0..=MAX_ALIGNMENT).contains(&alignment) || alignment.count_ones() > 1 {
            self.error(expr.span, format!("an alignment must be a power of two, and at most {MAX_ALIGNMENT}"));
            return None;
        }
        Some(alignment as u32)
    }

    /// Applies `mode` and `vector_size` to a specifiers' type, and takes them out of `attributes`.
    #[inline]
    pub(super) fn attributed_type(&mut self, mut ty: Type, attributes: &mut Attributes) -> Type {
        if let Some(mode) = attributes.mode.take() {
            let name = attribute_name(mode.name.as_str());
            let changed = self.with_mode(ty, name).unwrap_or_else(|| {
                self.error(mode.span, format!("the mode `{name}` is not supported for {}", self.quote(ty)));
                Type::ERROR
            });
            ty = self.types.qualified(changed, ty.qualifiers());
        }
        if let Some((size, span)) = attributes.vector_size.take() {
            let lanes = size / self.types.size(ty).max(1);
            if !self.types.is_real(ty) || !size.is_power_of_two() || !(1..=MAX_LANES).contains(&lanes) {
                self.error(
                    span,
                    format!("a vector holds a power of two of integers or reals, and at most {MAX_LANES}"),
                );
                return Type::ERROR;
            }
            let vector = self.types.add(TypeKind::Vector(ty.unqualified(), lanes as u32));
            ty = self.types.qualified(vector, ty.qualifiers());
        }
        ty
    }

    fn with_mode(&mut self, ty: Type, mode: &str) -> Option<Type> {
        let size = match mode {
            "QI" | "byte" => 1,
            "HI" => 2,
            "SI" => 4,
            "DI" | "word" | "pointer" | "unwind_word" => 8,
            "TI" => 16,
            _ => {
                let real = [Type::FLOAT, Type::DOUBLE, Type::LONG_DOUBLE]["SDX".find(mode.get(..1)?)?];
                return match &mode[1..] {
                    "F" if self.types.is_floating(ty) => Some(real),
                    "C" if self.types.is_complex(ty) => Some(self.types.add(TypeKind::Complex(real))),
                    _ => None,
                };
            }
        };
        self.types.integer(ty).and(Integer::of_size(size, self.types.is_signed(ty))).map(Integer::ty)
    }
}
