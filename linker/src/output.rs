//! Wraps a relocated image as its form requires.

use crate::layout::{Extent, Layout};
use crate::module::{self, Module, Overlay, Segment};
use crate::relocate::Image;
use crate::resolve::Program;
use crate::{Error, Form, Options, elf};

/// The module, and the side file if it needs one.
pub fn write(
    program: &Program,
    layout: &Layout,
    image: Image,
    options: &Options,
) -> Result<(Vec<u8>, Option<Vec<u8>>), Error> {
    let form = options.form;
    let elf = elf::write(program, layout, &image, form == Form::Elf)
        .map_err(|error| Error::Other(format!("cannot write the module: {error}")))?;
    if form == Form::Elf {
        return Ok((elf, None));
    }
    if !form.has_header() {
        let side_file = module::side_file(&image.resident, &elf);
        return Ok((image.resident, Some(side_file)));
    }

    let resident = layout.segments.iter().filter(|segment| segment.overlay.is_none());
    let segments = resident.map(|Extent { role, range, .. }| {
        let offset = |address: u64| ((address - layout.origin) as usize).min(image.resident.len());
        let bytes = &image.resident[offset(range.start)..offset(range.end)];
        let stored = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        Segment { role: *role, address: range.start, size: range.end - range.start, bytes: bytes[..stored].into() }
    });
    let overlays = layout.segments.iter().filter_map(|segment| {
        let (name, parent, _) = &program.overlays[segment.overlay?];
        let mut bytes = Vec::new();
        for (index, section) in layout.sections.iter().enumerate().filter(|(_, found)| found.overlay == segment.overlay)
        {
            bytes.resize((section.range.start - segment.range.start) as usize, 0);
            bytes.extend(&image.apart[&index]);
        }
        Some(Overlay { name: name.clone(), parent: *parent, address: segment.range.start, bytes: bytes.into() })
    });
    let module = Module {
        form,
        entry: image.entry,
        alignment: layout.alignment,
        segments: segments.collect(),
        relocations: if form.is_linked_at_zero() { image.pointers.clone() } else { Vec::new() },
        overlays: overlays.collect(),
        overlay_return: image.overlay_return,
        linkage: image.linkage.clone(),
        symbols: elf.into(),
        program_headers: (0, 0),
    };
    Ok((module.to_bytes(), None))
}
