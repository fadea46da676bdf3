//! Shapes that are aimed at one way of going wrong each, which random ones hit too seldom.

/// They see the same names as the random shapes.
pub const TRAPS: &[&str] = &[
    // A stride can wrap, so that the first and the last index are in bounds and others are not.
    "for k in 0..c { fuel.burn(); acc = mix(acc, x[k * a + b] as u64); }",
    "for k in 0..c as u32 { fuel.burn(); acc = mix(acc, x[(k * u + b as u32) as usize] as u64); }",
    "for k in 0..=w as i32 { fuel.burn(); acc = mix(acc, x[(k * s + 9) as usize] as u64); }",
    "for k in 0..c { fuel.burn(); acc = mix(acc, y[(k * a) as u8 as usize + b] as u64); }",
    // An index is widened after it has wrapped.
    "for k in 0..c as u32 { fuel.burn(); acc = mix(acc, x[(u + k) as usize] as u64); }",
    "for k in 0..c as i32 { fuel.burn(); acc = mix(acc, x[((s + k) as i64 + w) as usize] as u64); }",
    // The last step of a counter overflows.
    "for k in u32::MAX - c as u32..=u32::MAX { fuel.burn(); acc = mix(acc, x[(k + u) as usize] as u64); }",
    "for k in (a..a + c * b).step_by(b) { fuel.burn(); acc = mix(acc, x[k] as u64); }",
    // The access that would fail is never reached.
    "for k in 0..c {
         fuel.burn();
         if k == a { break; }
         if k != b { acc = mix(acc, x[idx[k] as usize * 9] as u64); }
     }",
    // Only the lowest, or only the highest, of these neighbours is out of bounds.
    "acc = mix(acc, x[a + i] as u64);
     acc = mix(acc, x[a + i - 2] as u64);
     acc = mix(acc, x[a + i + 3] as u64);
     acc = mix(acc, x[a + i + b] as u64);
     acc = mix(acc, x[a + i - b * c] as u64);",
    // The greatest row plus the greatest column wraps into the bounds.
    "for row in [a, b - c, b * c, j] {
         for column in [i * c, u as usize, w as usize, a ^ b] { acc = mix(acc, x[row + column] as u64); }
     }",
    // The access that fails first has an index that the thread has just stored.
    "acc = mix(acc, x[a] as u64);
     cells.set(b, u * 100);
     acc = mix(acc, y[cells.get(b) as usize] as u64);
     acc = mix(acc, x[a + 4] as u64);",
    "acc = mix(acc, x[a] as u64);
     tile.set(3, u * 100);
     acc = mix(acc, y[tile.get(3) as usize] as u64);
     acc = mix(acc, x[a + 4] as u64);",
    // A turn reads what an earlier one wrote.
    "for k in 0..c {
         fuel.burn();
         let before = cells.get(k + b);
         cells.set(k + a, before + 1);
     }",
    // Small operands have results that need more than 32 bits.
    "acc = mix(acc, ((a + b + c) / 3 ^ a * b / (c + 1) ^ (a - b) % (c + 2)) as u64);
     acc = mix(acc, ((a + b + c).min(a * c) >> 1) as u64 + (a * 4 < b + c) as u64);
     acc = mix(acc, (((a + b) as i64 - s as i64) / (c as i64 - 7 | 1)) as u64);",
    // A copy is long, and less aligned than its length allows.
    "let mut long: [u16; 72] = y[a..][..72].try_into().unwrap();
     long[1..][..4 * b].fill(0x0101);
     long[c % 4..][..64].copy_from_slice(&y[i..][..64]);
     acc = mix(acc, long[u as usize % 72] as u64 + long[70 - i] as u64);",
];
