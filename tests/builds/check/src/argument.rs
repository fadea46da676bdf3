//! A kernel's arguments, as the simulator takes them.

use bytemuck::Pod;
use warplend_simulator::Memory;

/// An argument of a kernel, other than its output.
pub enum Argument {
    /// The words of a value.
    Value(Vec<u64>),
    /// The bytes of a slice, and its length.
    Slice(Vec<u8>, usize),
}

impl Argument {
    /// For a parameter `T`.
    pub fn value<T: Copy>(value: T) -> Self {
        let mut words = vec![0u64; size_of::<T>().div_ceil(8).max(1)];
        // SAFETY: the words have room for the value. As far as the compiler knows, the assembly
        // writes them, so the bytes that were padding are initialised afterwards.
        unsafe {
            words.as_mut_ptr().cast::<T>().write_unaligned(value);
            std::arch::asm!("/* {} */", in(reg) words.as_mut_ptr(), options(nostack));
        }
        Self::Value(words)
    }

    /// For a parameter `&[T]`.
    pub fn slice<T: Pod>(elements: &[T]) -> Self {
        Self::Slice(bytemuck::cast_slice(elements).to_vec(), elements.len())
    }

    pub(crate) fn words(&self, memory: &mut Memory) -> Vec<u64> {
        match self {
            Self::Value(words) => words.clone(),
            Self::Slice(bytes, len) => vec![memory.buffer(bytes).address(), *len as u64],
        }
    }
}
