//! Load module libraries: named members, which are load modules or the parameters of job steps.

use crate::codec::{Reader, Writer};
use std::collections::BTreeMap;

const MAGIC: &[u8; 8] = b"MYCCLIBR";
const VERSION: u32 = 1;

#[derive(Clone, Default, PartialEq, Eq, Debug)]
pub struct Member {
    pub contents: Vec<u8>,
    /// Empty unless the member is a headerless module that came with one.
    pub side_file: Vec<u8>,
}

#[derive(Default, PartialEq, Eq, Debug)]
pub struct Library {
    pub members: BTreeMap<String, Member>,
}

impl Library {
    /// The error completes "cannot read it: ...".
    pub fn parse(file: &[u8]) -> Result<Self, String> {
        if !file.starts_with(MAGIC) {
            return Err("it is not a load module library".into());
        }
        let members = Reader::open(file, VERSION, |body| {
            body.list(|body| {
                let name = body.string().filter(|name| is_member_name(name))?;
                Some((name, Member { contents: body.bytes()?.to_vec(), side_file: body.bytes()?.to_vec() }))
            })
        })?;
        Ok(Self { members: members.into_iter().collect() })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = Writer::default();
        out.list(&self.members.iter().collect::<Vec<_>>(), |out, (name, member)| {
            [name.as_bytes(), &member.contents, &member.side_file].into_iter().for_each(|field| out.bytes(field));
        });
        out.seal(MAGIC, VERSION)
    }
}

/// Members are extracted under their names, so a name can never be a path.
pub fn is_member_name(name: &str) -> bool {
    let allowed = |character: char| character.is_alphanumeric() || "._-+$#@".contains(character);
    (1..=255).contains(&name.len()) && !name.starts_with(['.', '-']) && name.chars().all(allowed)
}
