//! Function calls (C17 6.5.2.2), and calls of functions that nothing has declared.

use mycc_parser::c::ast;
use mycc_source::{Diagnostic, Name, Span};

use super::convert::Purpose;
use super::{Binding, Checker};
use crate::c::globals::{Global, GlobalId, Linkage};
use crate::c::library;
use crate::c::tree::{ExprId, ExprKind};
use crate::c::types::{FunctionType, Type, TypeKind};

impl Checker {
    pub(super) fn call(&mut self, callee: &ast::Expr, arguments: &[&ast::Expr], span: Span) -> ExprId {
        let function = match callee.without_parentheses().kind {
            ast::ExprKind::Name(name) if self.names.find(name).is_none() => {
                if let Some(result) = self.builtin(name, arguments, span) {
                    return result;
                }
                match self.undeclared_function(name, callee.span) {
                    Some(id) => self.node(ExprKind::Global(id), self.globals[id].ty, callee.span),
                    None => self.erroneous(callee.span),
                }
            }
            _ => self.expr(callee),
        };
        let arguments = arguments.iter().map(|argument| self.value(argument)).collect();
        self.call_with(function, arguments, span)
    }

    pub(super) fn call_with(&mut self, function: ExprId, mut arguments: Vec<ExprId>, span: Span) -> ExprId {
        let direct = match *self.kind(function) {
            ExprKind::Global(id) if self.types.is_function(self.ty(function)) => Some(id),
            _ => None,
        };
        let callee = if direct.is_some() { function } else { self.load(function) };
        let ty = self.types.pointee(self.ty(callee)).unwrap_or(self.ty(callee));
        let id = match self.types.kind(ty) {
            TypeKind::Function(id) => id,
            TypeKind::Error => return self.erroneous(span),
            _ => {
                return self.invalid(
                    self.span(callee),
                    format!("a value of type {} cannot be called", self.quote(self.ty(callee))),
                );
            }
        };
        let FunctionType { result, variadic, prototyped, ref parameters } = self.types.functions[id];
        let named = if prototyped { parameters.len() } else { 0 };
        if arguments.len() < named || (prototyped && !variadic && arguments.len() > named) {
            self.report_argument_count(direct, named, variadic, arguments.len(), span);
            return self.erroneous(span);
        }
        let name = direct.map(|id| self.globals[id].name);
        for (index, argument) in arguments.iter_mut().enumerate() {
            let wanted = if index < named {
                self.types.functions[id].parameters[index]
            } else {
                self.types.promoted_argument(self.ty(*argument))
            };
            *argument = match self.types.is_complete(wanted) {
                true => self.convert_for(Purpose::Argument(index, name), *argument, wanted),
                false => self.incomplete(self.span(*argument), wanted, "an argument"),
            };
        }
        if !self.types.is_complete(result) && !self.types.is_void(result) {
            return self.incomplete(span, result, "the result of a call");
        }
        if let Some(id) = direct {
            if variadic
                && let Some(format) =
                    self.globals[id].properties.format.or_else(|| library::format(self.library_name(id)?))
            {
                self.check_format(format, &arguments, span);
            }
            if let Some(inline) = self.inline_library_call(id, function, &arguments, span) {
                return inline;
            }
        }
        self.node(ExprKind::Call(callee, arguments), result.unqualified(), span)
    }

    /// The function's name, unless something shows that it is not the C library's.
    pub(super) fn library_name(&self, id: GlobalId) -> Option<&'static str> {
        let global = &self.globals[id];
        let is_own =
            global.linkage != Linkage::External || global.is_defined() || self.function.name == Some(global.name);
        (!is_own && !self.options.no_builtins).then(|| global.name.as_str())
    }

    fn report_argument_count(
        &mut self,
        direct: Option<GlobalId>,
        named: usize,
        variadic: bool,
        given: usize,
        span: Span,
    ) {
        let function = direct.map_or("this function".to_owned(), |id| format!("`{}`", self.globals[id].name));
        let (least, plural) = (if variadic { "at least " } else { "" }, if named == 1 { "" } else { "s" });
        let diagnostic =
            Diagnostic::error(span, format!("{function} takes {least}{named} argument{plural}, but is given {given}"));
        self.report(match direct.map(|id| &self.globals[id]) {
            Some(global) => {
                diagnostic.note(format!("it is declared as `{}`", self.types.declare(global.ty, global.name.as_str())))
            }
            None => diagnostic,
        });
    }

    /// C89 declares it as `int name()`. A library function gets its real type, which is the only one that works.
    fn undeclared_function(&mut self, name: Name, span: Span) -> Option<GlobalId> {
        if let Some(library_name) = name.as_str().strip_prefix("__builtin_") {
            let id = self.library_function(library_name, span);
            if id.is_none() {
                self.error(span, format!("`{name}` is not supported"));
            }
            return id;
        }
        if self.excused.contains(&name) {
            return None;
        }
        let known = self.linked.get(name).filter(|&id| self.types.is_function(self.globals[id].ty));
        if known.is_none_or(|id| !self.globals[id].implicit) {
            let diagnostic = Diagnostic::warning(span, format!("`{name}` is called but not declared"));
            let diagnostic = self.advise(diagnostic, name, &[], |binding| matches!(binding, Binding::Global(_)));
            if self.options.standard != mycc_lexer::c::Standard::C89 {
                self.tolerated(diagnostic);
            }
        }
        let id = known.unwrap_or_else(|| {
            let unknown =
                FunctionType { result: Type::INT, parameters: Vec::new(), variadic: false, prototyped: false };
            let ty =
                library::function_type(&mut self.types, name.as_str()).unwrap_or_else(|| self.types.function(unknown));
            let id = self.new_linked(name, ty, Linkage::External, span);
            self.globals[id].implicit = true;
            id
        });
        Some(id)
    }

    /// A library function with its standard type, however the program may have declared that name.
    pub(super) fn library_function(&mut self, name: &str, span: Span) -> Option<GlobalId> {
        let builtin_name = Name::new(&format!("__builtin_{name}"));
        self.linked.get(builtin_name).or_else(|| {
            let ty = library::function_type(&mut self.types, name)?;
            let id = self.globals.push(Global::new(Name::new(name), ty, Linkage::External, span));
            self.linked.set(builtin_name, Some(id));
            Some(id)
        })
    }
}
