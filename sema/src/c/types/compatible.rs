//! How two types relate: compatibility and composites (C17 6.2.7), promotions and the common real type (6.3.1).

use super::{FunctionType, Integer, Length, Precision, Type, TypeKind, Types};

impl Types {
    pub fn compatible(&self, a: Type, b: Type) -> bool {
        a.qualifiers() == b.qualifiers() && self.compatible_unqualified(a, b)
    }

    pub fn compatible_unqualified(&self, a: Type, b: Type) -> bool {
        use TypeKind::*;
        match (self.kind(a), self.kind(b)) {
            (a, b) if a == b => true,
            (Error, _) | (_, Error) => true,
            (Enum(id), Integer(integer)) | (Integer(integer), Enum(id)) => self.enums[id].underlying == Some(integer),
            (Pointer(a), Pointer(b)) | (Complex(a), Complex(b)) => self.compatible(a, b),
            (Vector(a, m), Vector(b, n)) => m == n && self.compatible(a, b),
            (Array(_, Length::Fixed(m)), Array(_, Length::Fixed(n))) if m != n => false,
            (Array(a, _), Array(b, _)) => self.compatible(a, b),
            (Function(a), Function(b)) if self.known_compatible.borrow().contains(&(a, b)) => true,
            (Function(a), Function(b)) => {
                let compatible = self.compatible_functions(&self.functions[a], &self.functions[b]);
                if compatible && self.functions[a].parameters.iter().any(|&parameter| self.depth(parameter) > 3) {
                    self.known_compatible.borrow_mut().insert((a, b));
                }
                compatible
            }
            _ => false,
        }
    }

    /// Like [`Self::compatible_unqualified`], and blind to the qualifiers of an array's elements too.
    pub fn compatible_targets(&self, a: Type, b: Type) -> bool {
        match (self.kind(a), self.kind(b)) {
            (TypeKind::Array(_, Length::Fixed(m)), TypeKind::Array(_, Length::Fixed(n))) if m != n => false,
            (TypeKind::Array(a, _), TypeKind::Array(b, _)) => self.compatible_targets(a, b),
            _ => self.compatible_unqualified(a, b),
        }
    }

    /// Compatible but for signedness and qualifiers at any level, as `int *` and `const unsigned *` are.
    pub fn similar(&self, a: Type, b: Type) -> bool {
        match (self.kind(a), self.kind(b)) {
            (TypeKind::Pointer(a), TypeKind::Pointer(b)) => self.similar(a, b),
            (TypeKind::Integer(a), TypeKind::Integer(b)) => a.with_sign(true) == b.with_sign(true),
            _ => self.compatible_targets(a, b),
        }
    }

    /// C17 6.7.6.3p15.
    fn compatible_functions(&self, a: &FunctionType, b: &FunctionType) -> bool {
        let same_count = a.parameters.len() == b.parameters.len();
        let mut pairs = a.parameters.iter().zip(&b.parameters);
        self.compatible_unqualified(a.result, b.result)
            && match (a.prototyped, b.prototyped) {
                (false, false) => true,
                (false, true) => self.compatible_functions(b, a),
                (true, true) => {
                    a.variadic == b.variadic && same_count && pairs.all(|(&a, &b)| self.compatible_parameters(a, b))
                }
                (true, false) if b.parameters.is_empty() => {
                    !a.variadic
                        && a.parameters.iter().all(|&ty| self.compatible_unqualified(ty, self.promoted_argument(ty)))
                }
                // GNU C lets a prototype override the promotion of an old-style definition's parameters.
                (true, false) => {
                    let matches = |a, b| {
                        self.compatible_unqualified(a, b) || self.compatible_unqualified(a, self.promoted_argument(b))
                    };
                    same_count && pairs.all(|(&a, &b)| matches(a, b))
                }
            }
    }

    fn compatible_parameters(&self, a: Type, b: Type) -> bool {
        let stands_for = |union: Type, other: Type| {
            let members =
                self.as_record(union).filter(|record| record.transparent).map_or(&[][..], |record| &record.members);
            members.iter().any(|member| self.compatible_unqualified(member.ty, other))
        };
        self.compatible_unqualified(a, b) || stands_for(a, b) || stands_for(b, a)
    }

    /// The type that says all that either of two compatible types does.
    pub fn composite(&mut self, a: Type, b: Type) -> Type {
        use TypeKind::*;
        let merged = match (self.kind(a), self.kind(b)) {
            (x, y) if x == y => return a,
            (Pointer(x), Pointer(y)) => {
                let target = self.composite(x, y);
                if target == x { a } else { self.pointer_to(target) }
            }
            (Array(x, m), Array(y, n)) => {
                let element = self.composite(x, y);
                let length = if m == Length::Unknown || matches!(n, Length::Fixed(_)) { n } else { m };
                if (element, length) == (x, m) { a } else { self.array_of(element, length) }
            }
            (Function(x), Function(y)) => match (&self.functions[x], &self.functions[y]) {
                (first, _) if first.prototyped => a,
                (_, second) if second.prototyped || !second.parameters.is_empty() => b,
                _ => a,
            },
            _ => a,
        };
        self.qualified(merged, a.qualifiers())
    }

    /// The integer promotions.
    #[inline]
    pub fn promoted(&self, ty: Type) -> Type {
        match (self.kind(ty), self.integer(ty)) {
            (_, Some(integer)) if integer < Integer::Int => Type::INT,
            (TypeKind::Enum(_), Some(integer)) => integer.ty(),
            _ => ty.unqualified(),
        }
    }

    /// The default argument promotions (C17 6.5.2.2p6).
    pub fn promoted_argument(&self, ty: Type) -> Type {
        if self.kind(ty) == TypeKind::Floating(Precision::Float) { Type::DOUBLE } else { self.promoted(ty) }
    }

    /// The type that the usual arithmetic conversions give two real types.
    pub fn common_real(&self, a: Type, b: Type) -> Type {
        let (a, b) = (self.promoted(a), self.promoted(b));
        match (self.kind(a), self.kind(b)) {
            (TypeKind::Integer(x), TypeKind::Integer(y)) => match self.width(a).cmp(&self.width(b)) {
                std::cmp::Ordering::Greater => a,
                std::cmp::Ordering::Less => b,
                _ if x == y => a,
                _ if self.precision(a).is_some() => {
                    if self.is_signed(a) {
                        b
                    } else {
                        a
                    }
                }
                _ => x.max(y).with_sign(self.is_signed(a) && self.is_signed(b)).ty(),
            },
            (TypeKind::Floating(x), TypeKind::Floating(y)) if (x as u8) < (y as u8) => b,
            (TypeKind::Floating(_), _) => a,
            _ => b,
        }
    }
}
