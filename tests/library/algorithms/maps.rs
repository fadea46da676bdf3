//! The algorithms that treat each element on its own: maps, gathers and scatters.

use warplend::Result;
use warplend::prelude::*;
use warplend_algorithms::*;
use warplend_tests::stream;

use super::elements::{Affine, Large, join};
use super::{assert_starts, lengths, random};

#[test]
fn maps_and_for_each() -> Result<()> {
    let stream = stream();
    let add_index = closure!(|i: usize, y: &mut u8| *y = y.wrapping_add(i as u8));
    let absorb = closure!(|x: u8, y: &mut Large| y[10][2] += u64::from(x));
    for (case, used) in lengths::<Large>().into_iter().enumerate() {
        let (skip, len) = (case % 3, used + case % 2 * 40);
        let count = stream.scalar(used as u32)?;
        let (a, b) = (random(skip + len, 6, u8::draw), random(len, 7, <[u8; 3]>::draw));
        let c = random(len, 8, |it| it.u32(..));
        let (mut all_a, a) = (stream.buffer_from(&a)?, &a[skip..]);
        let (device_b, device_c) = (stream.buffer_from(&b)?, stream.buffer_from(&c)?);
        let mut device_a = all_a.view_mut(skip..);

        let mut y = stream.zeros(len)?;
        map(&stream, first(&count, (&device_a, &device_b, &device_c)), &mut y, join())?;
        let joined: Vec<_> = (0..len).map(|i| join()((a[i], b[i], c[i]))).collect();
        assert_starts(&y, &joined[..used], "map with a count");
        map(&stream, (&device_a, &device_b, &device_c), &mut y, join())?;
        assert_starts(&y, &joined, "map");

        let mut large = random(len, 9, |it| [[it.u32(..).into(); 3]; 11]);
        let mut device_large = stream.buffer_from(&large)?;
        for_each_with(&stream, first(&count, &device_a), &mut device_large, absorb)?;
        (0..used).for_each(|i| absorb(a[i], &mut large[i]));
        assert_starts(&device_large, &large, "for_each_with");

        for_each(&stream, first(&count, &mut device_a), add_index)?;
        let mut expected = a.to_vec();
        (0..used).for_each(|i| add_index(i, &mut expected[i]));
        assert!(stream.to_vec(&device_a)? == expected, "for_each of {used} elements");
    }
    Ok(())
}

#[test]
fn gather_and_scatter_with_repeated_indices() -> Result<()> {
    let stream = stream();
    for (case, used) in lengths::<u32>().into_iter().enumerate() {
        let (len, places) = (used + case % 2 * 40, used / 2 + 1);
        let mut indices = random(used, 10, |it| it.u32(..places as u32));
        indices.resize(len, u32::MAX);
        let (count, device_indices) = (stream.scalar(used as u32)?, stream.buffer_from(&indices)?);
        let (table, values) = (random(places, 11, Affine::draw), random(len, 12, Affine::draw));
        let (mut gathered, mut scattered) = (stream.zeros(len)?, stream.buffer_from(&table)?);
        let used_indices = first(&count, &device_indices);
        gather::<[u8; 3]>(&stream, used_indices, &scattered, &mut gathered)?;
        scatter(&stream, used_indices, &stream.buffer_from(&values)?, &mut scattered)?;

        let expected: Vec<_> = indices[..used].iter().map(|&i| table[i as usize]).collect();
        assert_starts(&gathered, &expected, "gather");
        let mut expected = table;
        (0..used).for_each(|i| expected[indices[i] as usize] = values[i]);
        assert_starts(&scattered, &expected, "scatter");
    }
    Ok(())
}
