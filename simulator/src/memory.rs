//! The state spaces. Each variable and buffer is a region, and an access must lie within one.

use std::marker::PhantomData;

use bytemuck::Pod;

use crate::error::bail;
use crate::{Error, Result};

/// What memory and registers hold before they are written. Zeros would hide a missing store.
pub(crate) const UNWRITTEN: u8 = 0xCD;

/// The size of the range of generic addresses that each space other than the global one has.
const WINDOW: u64 = 1 << 32;
const FIRST_GLOBAL_ADDRESS: u64 = 1 << 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    Generic,
    Global,
    /// Also `.param`, whose variables live in the function's frame.
    Local,
    Shared,
    Constant,
}

impl Space {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "global" => Self::Global,
            "local" | "param" | "param::entry" | "param::func" => Self::Local,
            "shared" | "shared::cta" => Self::Shared,
            "const" => Self::Constant,
            _ => return None,
        })
    }

    /// The generic address of this space's address 0.
    pub fn window(self) -> u64 {
        match self {
            Self::Generic | Self::Global => 0,
            Self::Local => WINDOW,
            Self::Shared => 2 * WINDOW,
            Self::Constant => 3 * WINDOW,
        }
    }

    pub fn of_generic(address: u64) -> Self {
        [Self::Local, Self::Shared, Self::Constant]
            .into_iter()
            .find(|space| address / WINDOW * WINDOW == space.window())
            .unwrap_or(Self::Global)
    }
}

#[derive(Clone)]
struct Region {
    address: u64,
    len: usize,
    /// Where its bytes start in [`Regions::bytes`].
    offset: usize,
    /// The bytes of a read-only region, which has none in [`Regions::bytes`].
    borrowed: Option<&'static [u8]>,
}

/// One space, as a stack of regions.
#[derive(Clone)]
pub(crate) struct Regions {
    first_address: u64,
    /// The unused addresses between two regions, where an access that overshoots is caught.
    gap: u64,
    regions: Vec<Region>,
    bytes: Vec<u8>,
}

impl Regions {
    fn new(first_address: u64, gap: u64) -> Self {
        Self { first_address, gap, regions: Vec::new(), bytes: Vec::new() }
    }

    pub fn allocate(&mut self, len: usize, alignment: usize, fill: u8) -> u64 {
        let address = self.place(len, alignment, None);
        self.bytes.resize(self.bytes.len() + len, fill);
        address
    }

    fn place(&mut self, len: usize, alignment: usize, borrowed: Option<&'static [u8]>) -> u64 {
        let free = match self.regions.last() {
            Some(last) => last.address + last.len as u64 + self.gap,
            None => self.first_address,
        };
        // An odd multiple, so that code which relies on more alignment than it asked for fails.
        let address = free.next_multiple_of(alignment as u64) | alignment as u64;
        self.regions.push(Region { address, len, offset: self.bytes.len(), borrowed });
        address
    }

    pub fn count(&self) -> usize {
        self.regions.len()
    }

    /// Frees all but the first `count` regions.
    pub fn truncate(&mut self, count: usize) {
        if let Some(first_freed) = self.regions.get(count) {
            self.bytes.truncate(first_freed.offset);
            self.regions.truncate(count);
        }
    }

    /// The region that holds these bytes, and where they start in it.
    fn locate(&self, address: u64, len: usize) -> Option<(&Region, usize)> {
        let index = self.regions.partition_point(|region| region.address <= address);
        let region = &self.regions[index.checked_sub(1)?];
        let start = (address - region.address) as usize;
        (start.checked_add(len)? <= region.len).then_some((region, start))
    }

    fn get(&self, address: u64, len: usize) -> Option<&[u8]> {
        let (region, start) = self.locate(address, len)?;
        Some(&region.borrowed.unwrap_or(&self.bytes[region.offset..])[start..][..len])
    }
}

/// A device's memory. Its buffers last from one launch to the next.
#[derive(Clone)]
pub struct Memory {
    global: Regions,
    local: Regions,
    shared: Regions,
    constant: Regions,
}

/// An array in global memory.
#[derive(Clone, Copy, Debug)]
pub struct Buffer<T> {
    address: u64,
    len: usize,
    element: PhantomData<T>,
}

impl<T> Buffer<T> {
    /// Where it starts.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// Its address and length, as a warplend kernel takes a slice, a `Disjoint` or `Cells`.
    pub fn words(&self) -> [u64; 2] {
        [self.address, self.len as u64]
    }
}

impl Default for Memory {
    fn default() -> Self {
        // The spaces start far apart, so that an address of one is not valid in another.
        Self {
            global: Regions::new(FIRST_GLOBAL_ADDRESS, 1 << 36),
            local: Regions::new(1 << 28, 1 << 10),
            shared: Regions::new(1 << 10, 1 << 10),
            constant: Regions::new(1 << 24, 1 << 10),
        }
    }
}

impl Memory {
    /// Makes a buffer that holds `elements`. It is aligned to 256 bytes, as the driver's are.
    pub fn buffer<T: Pod>(&mut self, elements: &[T]) -> Buffer<T> {
        let bytes: &[u8] = bytemuck::cast_slice(elements);
        let address = self.global.allocate(bytes.len(), 256, 0);
        let start = self.global.bytes.len() - bytes.len();
        self.global.bytes[start..].copy_from_slice(bytes);
        Buffer { address, len: elements.len(), element: PhantomData }
    }

    /// Makes a buffer that kernels can only read. Nothing is copied, so it may be huge.
    pub fn read_only<T: Pod>(&mut self, elements: &'static [T]) -> Buffer<T> {
        let bytes: &[u8] = bytemuck::cast_slice(elements);
        let address = self.global.place(bytes.len(), 256, Some(bytes));
        Buffer { address, len: elements.len(), element: PhantomData }
    }

    /// What a buffer holds now.
    ///
    /// # Panics
    /// If this memory has no such buffer.
    pub fn read<T: Pod>(&self, buffer: Buffer<T>) -> Vec<T> {
        let bytes = self.global.get(buffer.address, buffer.len * size_of::<T>());
        bytemuck::pod_collect_to_vec(bytes.expect("a buffer of this memory"))
    }

    pub(crate) fn space(&mut self, space: Space) -> &mut Regions {
        match space {
            Space::Generic | Space::Global => &mut self.global,
            Space::Local => &mut self.local,
            Space::Shared => &mut self.shared,
            Space::Constant => &mut self.constant,
        }
    }

    pub(crate) fn bytes(&mut self, space: Space, address: u64, len: usize) -> Result<&mut [u8]> {
        let (space, address) = resolve(space, address);
        let regions = self.space(space);
        match regions.locate(address, len) {
            Some((&Region { offset, borrowed: None, .. }, start)) => {
                Ok(&mut regions.bytes[offset + start..][..len])
            }
            Some(_) => bail!("{len} bytes at {address:#x} are in a read-only buffer"),
            None => Err(out_of_bounds(space, address, len)),
        }
    }

    /// The bytes of one load, which must be aligned to its size.
    pub(crate) fn readable(&mut self, space: Space, address: u64, len: usize) -> Result<&[u8]> {
        check_alignment(address, len)?;
        let (space, address) = resolve(space, address);
        self.space(space).get(address, len).ok_or_else(|| out_of_bounds(space, address, len))
    }

    /// The bytes of one store, which must be aligned to its size.
    pub(crate) fn writable(&mut self, space: Space, address: u64, len: usize) -> Result<&mut [u8]> {
        check_alignment(address, len)?;
        if resolve(space, address).0 == Space::Constant {
            bail!("constant memory cannot be written");
        }
        self.bytes(space, address, len)
    }
}

fn resolve(space: Space, address: u64) -> (Space, u64) {
    if space != Space::Generic {
        return (space, address);
    }
    let space = Space::of_generic(address);
    (space, address - space.window())
}

fn out_of_bounds(space: Space, address: u64, len: usize) -> Error {
    Error::new(format!("{len} bytes at {address:#x} are out of bounds in {space:?} memory"))
}

fn check_alignment(address: u64, len: usize) -> Result<()> {
    if !address.is_multiple_of(len as u64) {
        bail!("{len} bytes at {address:#x} are misaligned");
    }
    Ok(())
}

/// The value of up to 8 little-endian bytes.
pub(crate) fn value_of(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// Fills up to 8 bytes with the low end of `value`.
pub(crate) fn set_value(bytes: &mut [u8], value: u64) {
    bytes.copy_from_slice(&value.to_le_bytes()[..bytes.len()]);
}
