use std::marker::PhantomData;

use warplend::prelude::*;

#[derive(Clone, Copy, bytemuck::NoUninit)]
#[repr(transparent)]
pub struct Token(u32, PhantomData<()>);

#[kernel]
pub fn k(_token: Token) {}

fn main() {}
