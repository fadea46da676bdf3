//! Binary searches for many keys at once.

use warplend::Result;
use warplend::prelude::*;
use warplend_algorithms::*;
use warplend_tests::stream;

use super::{assert_starts, lengths, random};

#[test]
fn bounds_of_many_keys() -> Result<()> {
    let stream = stream();
    for (case, used) in lengths::<f32>().into_iter().enumerate() {
        let (key_count, most) = (case * 97, used as i32 / 3 + 1);
        let mut sorted = random(used, 13, |it| it.i32(0..most) as f32);
        sorted.sort_by(f32::total_cmp);
        let keys = random(key_count + 5, 14, |it| it.i32(-1..=most) as f32);
        let x = stream.buffer_from([&sorted[..], &[-9.0; 7]].concat())?;
        let (x_count, count) = (stream.scalar(used as u32)?, stream.scalar(key_count as u32)?);
        let (device_keys, mut positions) = (stream.buffer_from(&keys)?, stream.zeros(keys.len())?);
        let expected = |is_before: fn(&f32, &f32) -> bool| -> Vec<u32> {
            keys.iter().map(|key| sorted.partition_point(|x| is_before(x, key)) as u32).collect()
        };
        lower_bound(&stream, &x.view(..used), first(&count, &device_keys), &mut positions)?;
        assert_starts(&positions, &expected(f32::lt)[..key_count], "lower_bound");
        upper_bound(&stream, first(&x_count, &x), &device_keys, &mut positions)?;
        assert_starts(&positions, &expected(f32::le), "upper_bound");
    }
    Ok(())
}

#[test]
fn a_search_of_unsorted_data_stays_in_range() -> Result<()> {
    let stream = stream();
    let x = stream.buffer_from(random(1000, 15, |it| [f32::NAN, it.f32()][it.usize(..2)]))?;
    let mut positions = stream.buffer_from(vec![u32::MAX; 1000])?;
    lower_bound(&stream, &x, &x, &mut positions)?;
    assert!(positions.to_vec()?.iter().all(|&position| position <= 1000));
    Ok(())
}
