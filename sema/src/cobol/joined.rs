//! Checks calls between files and between languages, once a program's modules have been joined.

use std::sync::Arc;

use mycc_ir::{Definition, Module, Op, Signature, SymbolId, Type};
use mycc_source::{Diagnostic, Diagnostics};
use rustc_hash::{FxHashMap, FxHashSet};

/// The module's COBOL programs: the functions that its constructors register with a CANCEL routine.
pub fn programs(module: &Module) -> FxHashSet<SymbolId> {
    let Some(register) = module.constructors.first().and_then(|_| module.find("mycc_program_register")) else {
        return FxHashSet::default();
    };
    let constructors = module.constructors.iter().filter_map(|hook| module.symbols[hook.function].function());
    let registered = constructors.flat_map(|function| {
        function.insts().filter_map(move |inst| {
            let Op::Call(call) = function.op(inst) else { return None };
            match (function.op(*call.args.get(2)?), function.op(*call.args.get(3)?)) {
                (&Op::Address(program, _), Op::Address(..)) if function.direct_callee(call) == Some(register) => {
                    Some(program)
                }
                _ => None,
            }
        })
    });
    registered.collect()
}

/// Warns of a call to or from COBOL that passes too few arguments, and passes nulls for the rest, so that using one
/// stops the run. Such a call then has its callee's own signature, which also lets it be inlined.
pub fn reconcile_calls(module: &mut Module, diagnostics: &mut Diagnostics) {
    let programs = programs(module);
    if programs.is_empty() {
        return;
    }
    let callees: FxHashMap<SymbolId, (Arc<Signature>, _, _)> = module
        .functions()
        .map(|(id, function)| (id, (function.signature.clone(), module.symbols[id].name, module.symbols[id].span)))
        .collect();
    for symbol in module.symbols.values_mut() {
        let Definition::Function(function) = &mut symbol.definition else { continue };
        for inst in function.insts().collect::<Vec<_>>() {
            let Op::Call(call) = function.op(inst) else { continue };
            let Some((id, (signature, name, defined))) =
                function.direct_callee(call).and_then(|id| Some((id, callees.get(&id)?)))
            else {
                continue;
            };
            // COBOL pads its calls, and says how many arguments are real in the way that a variadic call does.
            let from_cobol = symbol.name.as_str().contains('.') && call.signature.variadic.is_some();
            let passed = call.signature.variadic.filter(|_| from_cobol).map_or(call.args.len(), |count| count as usize);
            if call.signature == *signature || signature.variadic.is_some() || !from_cobol && !programs.contains(&id) {
                continue;
            }
            if passed < signature.params.len() {
                let message =
                    format!("`{name}` takes {} arguments, but this call passes {passed}", signature.params.len());
                diagnostics
                    .push(Diagnostic::warning(function.values[inst].span, message).related(*defined, "defined here"));
            }
            let (mut call, wanted) = (call.clone(), signature.argument_types().collect::<Vec<Type>>());
            call.args.truncate(passed.min(wanted.len()));
            call.args.extend(
                wanted[call.args.len()..].iter().filter(|ty| !ty.is_wide()).map(|&ty| function.constant(ty, 0)),
            );
            let scalars = call
                .signature
                .params
                .iter()
                .chain(&signature.params)
                .all(|passed| matches!(passed, mycc_ir::Passed::Scalar(_)));
            if scalars
                && signature.aggregate_result().is_none()
                && call.args.iter().map(|&arg| function.ty(arg)).eq(wanted)
            {
                call.signature =
                    Arc::new(Signature { results: call.signature.results.clone(), ..Signature::clone(signature) });
                function.values[inst].op = Op::Call(call);
            }
        }
    }
}
