//! Compiler options in the source: IBM's `CBL` and `PROCESS` lines, and `$SET`.
//!
//! Each option is honoured, has no effect on a result, or is refused by name.

use super::format::starts_with_word;

/// They apply to every program of the source file.
#[derive(Clone, Copy, Debug, Default)]
pub struct ProgramOptions {
    /// `TRUNC(BIN)`: a COMP item holds whatever fits its bytes.
    pub binary_has_full_range: bool,
    /// `APOST`: the figurative constant QUOTE is `'`.
    pub quote_is_apostrophe: bool,
    /// `SSRANGE`: the run-time checks stay on, even under `--unchecked`.
    pub requires_checks: bool,
}

/// Options for listings, diagnostics, debugging, code generation, linkage and unsupported statements, with their
/// abbreviations. They have no effect with any suboptions, or after `NO`.
const WITHOUT_EFFECT: &str = "ADATA AFP ANS85 ARCH AWO BLOCK0 BUF BUFSIZE C CODEPAGE COMPILE COPYRIGHT CP CPYR D DATA \
    DBCS DECK DIAGTRUNC DLL DTR DU DUMP DYN DYNAM EXP EXPORTALL F FASTSRT FLAG FLAGMIG FLAGMIG4 FLAGSTD FSRT HGPR IC \
    INITCHECK INL INLINE LANG LANGUAGE LC LIB LINECOUNT LIST MAP MAXPCF MD MDECK MF NAME NS NSYMBOL NUM NUMBER OBJ \
    OBJECT OFF OFFSET OPT OPTIMIZE OUT OUTDD PARMCHECK PC PGMN PGMNAME QUA QUALIFY RENT RMODE RULES S SEQ SEQUENCE SERV \
    SERVICE SIZE SMARTBIN SO SOURCE SPACE SQLC SQLCCSID STGOPT SUPP SUPPRESS SZ TERM TERMINAL TEST THREAD TUNE VBREF \
    VS VSAMOPENFS WD WORD X XMLPARSE XP XREF";

/// Options that would change results, in the settings that describe what mycc does anyway.
const ALREADY_IN_EFFECT: &str = "ADV AR(C) AR(COMPAT) AR(E) AR(EXTEND) ARITH(C) ARITH(COMPAT) ARITH(E) ARITH(EXTEND) \
    DISPSIGN(S) DISPSIGN(SEP) DS(S) DS(SEP) INTDATE(ANSI) LP(64) NOCICS NOCMPR2 NOCOPYLOC NOCPLC NOCURR NOCURRENCY \
    NODATEPROC NODEF NODEFINE NODP NOEX NOEXIT NOINITIAL NOINVD NOINVDATA NONC NONUMCHECK NOSQL NOSQLIMS NOZC \
    NOZONECHECK NUMPROC(NOPFD) NUMPROC(PFD) VLR(S) VLR(STANDARD) ZD(PFD) ZONEDATA(PFD) ZWB";

/// The text after `CBL` or `PROCESS`, if `line` starts with either word.
pub(super) fn strip_statement_keyword(line: &[u8]) -> Option<&[u8]> {
    let line = line.trim_ascii_start();
    ["CBL", "PROCESS"].into_iter().find(|word| starts_with_word(line, word)).map(|word| &line[word.len()..])
}

impl ProgramOptions {
    /// `list` holds options such as `TRUNC(BIN)`, between commas or spaces. Returns an error for each that is refused.
    pub(super) fn apply_list(&mut self, list: &[u8]) -> Vec<String> {
        let list = String::from_utf8_lossy(list).to_uppercase();
        let (mut options, mut depth, mut is_separated) = (Vec::<String>::new(), 0_usize, true);
        for character in list.split("*>").next().unwrap_or_default().trim_end_matches([' ', '.']).chars() {
            if character.is_whitespace() || depth == 0 && matches!(character, ',' | ';') {
                is_separated = depth == 0;
                continue;
            }
            match options.last_mut() {
                Some(option) if !is_separated || character == '(' => option.push(character),
                _ => options.push(character.into()),
            }
            depth = (depth + usize::from(character == '(')).saturating_sub(usize::from(character == ')'));
            is_separated = false;
        }
        options.iter().filter_map(|option| self.apply_option(option).err()).collect()
    }

    /// `option` is in upper case and has no spaces.
    pub(super) fn apply_option(&mut self, option: &str) -> Result<(), String> {
        let is_listed = |list: &str, word: &str| list.split(' ').any(|listed| listed == word);
        let name = option.split('(').next().unwrap_or_default();
        match option {
            "TRUNC(BIN)" | "NOTRUNC" => self.binary_has_full_range = true,
            // TRUNC(OPT) leaves the result of an overflow undefined.
            "TRUNC(STD)" | "TRUNC(OPT)" | "TRUNC" => self.binary_has_full_range = false,
            "APOST" => self.quote_is_apostrophe = true,
            "QUOTE" | "Q" => self.quote_is_apostrophe = false,
            "SSRANGE" | "SSR" | "SSRANGE(NOZLEN,ABD)" | "SSRANGE(NOZLEN)" | "SSRANGE(ABD)" => {
                self.requires_checks = true
            }
            "NOSSRANGE" | "NOSSR" => self.requires_checks = false,
            _ if is_listed(ALREADY_IN_EFFECT, option) => {}
            _ if is_listed(WITHOUT_EFFECT, name.strip_prefix("NO").unwrap_or(name))
                && option.matches('(').count() == option.matches(')').count() => {}
            _ => return Err(format!("the compiler option `{option}` is not supported")),
        }
        Ok(())
    }
}
