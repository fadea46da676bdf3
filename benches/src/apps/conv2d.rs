//! A 7 x 7 filter over an image, with clamped edges.

use warplend::prelude::*;

use crate::harness::{Context, Result};
use crate::twins::inputs::{between, uniform};
use crate::twins::{Times, Twin, also_fused, either};

also_fused! {
    conv2d_fused,
    #[kernel]
    fn conv2d(t: Thread, image: &[f32], filter: [[f32; 7]; 7], out: Disjoint<f32, Grid>) {
        let (height, width) = (out.height() as i32, out.width() as i32);
        for ([row, column], out) in out.each(t) {
            let mut sum = 0.0;
            for dy in -3..=3 {
                for dx in -3..=3 {
                    let y = (row as i32 + dy).clamp(0, height - 1);
                    let x = (column as i32 + dx).clamp(0, width - 1);
                    sum += filter[(dy + 3) as usize][(dx + 3) as usize] * image[(y * width + x) as usize];
                }
            }
            *out = sum;
        }
    }
}

pub fn measure(context: &Context) -> Result<Times> {
    let (stream, n) = (&context.stream, 12288);
    let image = between(stream, n * n, 1, 0.0..1.0)?;
    let filter: [[f32; 7]; 7] =
        std::array::from_fn(|y| std::array::from_fn(|x| uniform(7 * y + x, 2)));
    let on_device = stream.buffer_from(filter.to_vec())?;
    Twin::new("set_filter", [], [on_device.handle()]).queue(context, &[])?;
    let shape = Launch::new([n as u32 / 32, n as u32 / 8], [32, 8]);
    Twin::new("conv2d", [n], [image.handle()]).measure(
        context,
        n * n,
        |math, [out]: &mut [_; 1]| {
            either!(math, conv2d | conv2d_fused, (stream, shape, &image, filter, (out, n)))
        },
    )
}
