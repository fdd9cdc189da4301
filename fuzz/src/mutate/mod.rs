//! Mutations that know the shape of an input, since few changes to its bytes get past its parser.

mod json;
mod text;

use fastrand::Rng;

pub use self::json::json;
pub use self::text::{cel, yaml};

/// libFuzzer's own mutation: it takes a buffer, the bytes in use and the most to use, and gives the new size.
pub type Bytewise = fn(&mut [u8], usize, usize) -> usize;

/// Gives a changed input, if the input has the shape that it knows.
pub type Mutation = fn(&[u8], &mut Rng, Bytewise) -> Option<Vec<u8>>;

/// Changes the first `size` bytes of `buffer`, half the time by `mutation`. Gives their new size.
pub fn mutate(
    mutation: Mutation,
    bytewise: Bytewise,
    buffer: &mut [u8],
    size: usize,
    max_size: usize,
    seed: u32,
) -> usize {
    let mut rng = Rng::with_seed(seed.into());
    match rng.bool().then(|| mutation(&buffer[..size], &mut rng, bytewise)).flatten() {
        Some(changed) if changed.len() <= max_size => {
            buffer[..changed.len()].copy_from_slice(&changed);
            changed.len()
        }
        _ => bytewise(buffer, size, max_size),
    }
}

/// Puts a number at the edge of some range in place of one varint.
pub fn varints(input: &[u8], rng: &mut Rng, _: Bytewise) -> Option<Vec<u8>> {
    let mut varints = Vec::from_iter(input.split_inclusive(|byte| *byte < 0x80));
    let mut number = (1_u128 << rng.choice([0, 1, 2, 3, 31, 32, 56, 63, 64, 68, 93])?) - rng.u128(..2);
    let mut edge = Vec::new();
    while number >= 0x80 {
        edge.push(number as u8 | 0x80);
        number >>= 7;
    }
    edge.push(number as u8);
    *rng.choice(&mut varints)? = &edge;
    Some(varints.concat())
}
