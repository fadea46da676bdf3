use warplend::prelude::*;

#[kernel]
fn copy(t: Thread, x: &[f32], y: Disjoint<f32>) {
    y.each(t).for_each(|(i, y)| *y = x[i]);
}

pub fn drop_a_vec(s: &Stream, d: &mut DeviceBuffer<f32>) -> warplend::Result<()> {
    let x = vec![1.0; 4];
    let done = copy(s, 4, &x, d)?;
    done.wait()?;
    drop(x);
    Ok(())
}

pub fn resize_a_vec(s: &Stream, d: &mut DeviceBuffer<f32>) -> warplend::Result<()> {
    let mut x = vec![1.0; 4];
    let done = s.upload(&x, d)?;
    done.wait()?;
    x.push(2.0);
    Ok(())
}

pub fn write_an_array(s: &Stream, d: &mut DeviceBuffer<f32>) -> warplend::Result<()> {
    let mut x = [1.0; 4];
    let done = copy(s, 4, &x, d)?;
    done.wait()?;
    x.fill(2.0);
    Ok(())
}

pub fn move_pinned(s: &Stream, d: &mut DeviceBuffer<f32>) -> warplend::Result<()> {
    let x = s.device().pinned(4)?;
    let done = s.upload(&x, d)?;
    done.wait()?;
    let _moved = x;
    Ok(())
}

pub fn write_under_a_view(s: &Stream, d: &mut DeviceBuffer<f32>) -> warplend::Result<()> {
    let mut x = s.device().pinned(8)?;
    let done = s.upload(x.view(..4), d)?;
    done.wait()?;
    x[0] = 2.0;
    Ok(())
}

pub fn read_a_destination(s: &Stream, d: &mut DeviceBuffer<f32>) -> warplend::Result<()> {
    let mut y = vec![0.0; 4];
    let done = copy(s, 4, &*d, &mut y)?;
    done.wait()?;
    assert_eq!(y[0], 0.0);
    Ok(())
}

pub fn read_a_pinned_destination(s: &Stream, d: &mut DeviceBuffer<f32>) -> warplend::Result<()> {
    let mut y = s.device().pinned(4)?;
    let done = s.download(d, &mut y)?;
    done.wait()?;
    assert_eq!(y[0], 0.0);
    Ok(())
}

fn main() {}
