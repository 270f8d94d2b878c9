//! Changes to whole words and lines, which get past a parser far more often than changes to bytes do.

const EDGES: &[&str] = &["0", "1", "2", "18", "19", "38", "64", "255", "65536", "2147483647", "9223372036854775807"];

/// For `fuzz_mutator!`.
pub fn mutate_text(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mut random = fastrand::Rng::with_seed(seed.into());
    if size == 0 || random.u8(..4) == 0 {
        return libfuzzer_sys::fuzzer_mutate(data, size, max_size);
    }
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
    let by_lines = random.u8(..3) == 0;
    let mut pieces: Vec<&[u8]> = if by_lines {
        data[..size].split_inclusive(|&byte| byte == b'\n').collect()
    } else {
        data[..size].chunk_by(|one, next| is_word(one) && is_word(next) || [*one, *next] == *b"  ").collect()
    };
    let [at, from] = [(); 2].map(|()| random.usize(..pieces.len()));
    let is_alike = |piece: &&[u8]| is_word(&piece[0]) == is_word(&pieces[at][0]) && piece[0] != b' ';
    match random.u8(..8) {
        0 => _ = pieces.remove(at),
        1 => pieces.insert(at, pieces[from]),
        2..5 if pieces[at][0].is_ascii_digit() => pieces[at] = EDGES[random.usize(..EDGES.len())].as_bytes(),
        _ if by_lines => pieces.swap(at, from),
        _ => pieces[at] = pieces[from..].iter().copied().find(is_alike).unwrap_or(b" "),
    }
    let text = pieces.concat();
    let size = text.len().min(max_size);
    data[..size].copy_from_slice(&text[..size]);
    size
}
