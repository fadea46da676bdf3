//! SHA-256's compression of one block in each thread: local arrays and constant tables.

use warplend::prelude::*;

use crate::harness::{Context, Result};
use crate::twins::inputs::words;
use crate::twins::{Times, Twin, also_fused, either};

#[rustfmt::skip]
const K: [u32; 64] = [
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
];
const IV: [u32; 8] = [
    0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19,
];

also_fused! {
    sha256_fused,
    #[kernel]
    fn sha256(t: Thread, blocks: &[u32], digests: Disjoint<[u32; 8]>) {
        for (i, digest) in digests.each(t) {
            let mut w = [0u32; 64];
            for j in 0..16 {
                w[j] = blocks[16 * i + j];
            }
            for j in 16..64 {
                let s0 = w[j - 15].rotate_right(7) ^ w[j - 15].rotate_right(18) ^ w[j - 15] >> 3;
                let s1 = w[j - 2].rotate_right(17) ^ w[j - 2].rotate_right(19) ^ w[j - 2] >> 10;
                w[j] = w[j - 16].wrapping_add(s0).wrapping_add(w[j - 7]).wrapping_add(s1);
            }
            let mut v = IV;
            for j in 0..64 {
                let [a, b, c, d, e, f, g, h] = v;
                let s1 = e.rotate_right(6) ^ e.rotate_right(11) ^ e.rotate_right(25);
                let t1 = h.wrapping_add(s1).wrapping_add(e & f ^ !e & g).wrapping_add(K[j]).wrapping_add(w[j]);
                let s0 = a.rotate_right(2) ^ a.rotate_right(13) ^ a.rotate_right(22);
                let t2 = s0.wrapping_add(a & b ^ a & c ^ b & c);
                v = [t1.wrapping_add(t2), a, b, c, d.wrapping_add(t1), e, f, g];
            }
            for j in 0..8 {
                digest[j] = IV[j].wrapping_add(v[j]);
            }
        }
    }
}

pub fn measure(context: &Context) -> Result<Times> {
    let (stream, n) = (&context.stream, 1 << 24);
    let blocks = words(stream, 16 * n, 1)?;
    Twin::new("sha256", [n], [blocks.handle()]).tolerance(0.0).measure(
        context,
        n,
        |math, [digests]: &mut [_; 1]| {
            either!(math, sha256 | sha256_fused, (stream, n, &blocks, digests))
        },
    )
}
