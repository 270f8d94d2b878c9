//! Turns each switch into a binary search over comparisons and jump tables.
//!
//! A switch that is left is a table: on an `I32`, with every case small enough to index it.

use crate::edit::with_builder;
use crate::{BinaryOp, Builder, Case, Condition, Edge, Function, Terminator, Trap, Type, Value};

/// Fewer cases are quicker to compare one by one.
const FEWEST_IN_TABLE: usize = 4;
/// Table entries that each case may pay for.
const ENTRIES_PER_CASE: u64 = 12;

pub fn lower_switches(function: &mut Function) {
    with_builder(function, |builder| {
        for block in builder.function.blocks.ids() {
            if let Terminator::Switch { value, cases, edges } = &builder.function.blocks[block].terminator {
                let (value, cases, edges) = (*value, cases.clone(), edges.clone());
                builder.span = builder.function.blocks[block].span;
                builder.switch_to(block);
                let value =
                    if builder.ty(value) == Type::I64 { value } else { builder.resize(value, Type::I32, false) };
                search(builder, value, &clusters(&cases), &edges);
            }
        }
    });
}

/// Runs of cases dense enough for a table, and single cases between them.
fn clusters(mut cases: &[Case]) -> Vec<&[Case]> {
    let mut clusters = Vec::new();
    while let Some(start) = cases.first() {
        let span = |case: &Case| case.last - start.first;
        let within_reach = cases.partition_point(|case| span(case) < (cases.len() as u64).min(1024) * ENTRIES_PER_CASE);
        let dense = (FEWEST_IN_TABLE..=within_reach)
            .rev()
            .find(|&count| span(&cases[count - 1]) < count as u64 * ENTRIES_PER_CASE);
        let (cluster, rest) = cases.split_at(dense.unwrap_or(1));
        clusters.push(cluster);
        cases = rest;
    }
    clusters
}

fn search(builder: &mut Builder, value: Value, clusters: &[&[Case]], edges: &[Edge]) {
    if clusters.len() > 3 {
        let (below, above) = clusters.split_at(clusters.len() / 2);
        let is_below = builder.compare_imm(Condition::ULt, value, above[0][0].first as i64);
        let blocks = [builder.new_block(), builder.new_block()];
        builder.branch(is_below, blocks[0], blocks[1]);
        for (block, half) in blocks.into_iter().zip([below, above]) {
            builder.switch_to(block);
            search(builder, value, half, edges);
        }
        return;
    }
    for (index, cluster) in clusters.iter().enumerate() {
        let next = (index + 1 < clusters.len()).then(|| builder.new_block());
        test_cluster(builder, value, cluster, edges, next.map_or_else(|| edges[0].clone(), Edge::from));
        next.into_iter().for_each(|next| builder.switch_to(next));
    }
    builder.terminate(Terminator::Jump(edges[0].clone()));
}

fn test_cluster(builder: &mut Builder, value: Value, cases: &[Case], edges: &[Edge], otherwise: Edge) {
    let (mut first, last) = (cases[0].first, cases[cases.len() - 1].last);
    let only_edge = &edges[cases[0].edge as usize];
    if first == last {
        let matches = builder.compare_imm(Condition::Eq, value, first as i64);
        return builder.branch(matches, only_edge.clone(), otherwise);
    }
    // A few wasted entries save the subtraction.
    if cases.len() > 1 && first < ENTRIES_PER_CASE {
        first = 0;
    }
    let mut index = if first == 0 { value } else { builder.binary_imm(BinaryOp::Sub, value, first as i64) };
    let default = &builder.function.blocks[otherwise.target];
    let is_exhaustive =
        otherwise == edges[0] && default.insts.is_empty() && default.terminator == Terminator::Trap(Trap::Unreachable);
    if cases.len() > 1 && is_exhaustive {
        index = builder.resize(index, Type::I32, false);
    } else if cases.len() == 1 || builder.ty(value) == Type::I64 {
        let inside = builder.compare_imm(Condition::ULe, index, (last - first) as i64);
        if cases.len() == 1 {
            return builder.branch(inside, only_edge.clone(), otherwise);
        }
        let table = builder.new_block();
        builder.branch(inside, table, otherwise.clone());
        builder.switch_to(table);
        index = builder.resize(index, Type::I32, false);
    }
    let mut table_edges = vec![otherwise];
    let mut numbers = rustc_hash::FxHashMap::default();
    let mut entry = |case: &Case| {
        let edge = *numbers.entry(case.edge).or_insert_with(|| {
            table_edges.push(edges[case.edge as usize].clone());
            table_edges.len() as u32 - 1
        });
        Case { first: case.first - first, last: case.last - first, edge }
    };
    let cases = cases.iter().map(&mut entry).collect();
    builder.terminate(Terminator::Switch { value: index, cases, edges: table_edges });
}
