//! Collects a launch's arguments, and queues it. On device buffers it allocates no host memory, unless
//! the kernel reduces.

use std::any::Any;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::sync::Arc;

use bytemuck::Pod;
use smallvec::SmallVec;
use warplend_device::abi::{Constant, Division, Facts, SMALL, Start};
use warplend_device::disjoint::Form;

use super::arguments::{Bind, BindOutput, BindScalar};
use super::{In, Launch, Out, ScalarIn};
use crate::backend::{HEADER_WORDS, Kernel, KernelCall, Step, Variant, Words};
use crate::dispatch::{Mode, Sealed, Target};
use crate::error::{Error, Result};
use crate::memory::{ALIGNMENT, Allocation, Handle, RangeHandle, Region, is_element};
use crate::order::{Access, Touch, Wait};
use crate::transfer::{self, Completion, Receipt, host::Host};

/// A launch whose arguments are being bound, in the order of the kernel's parameters.
///
/// The first error is kept for [`submit`](Self::submit).
pub struct Call<'q, 'h> {
    target: Target<'q>,
    kernel: &'static Kernel,
    shape: Launch,
    /// The grid and the block that the launch is sure to have.
    sides: [[u32; 3]; 2],
    /// What holds of the shape and the arguments so far.
    facts: Facts,
    constants: SmallVec<[u64; 4]>,
    /// Always a launch. It is built in place, since moving it takes time.
    step: Step,
    bytes: usize,
    shared_bytes: usize,
    touches: SmallVec<[Touch; 10]>,
    /// Temporaries and, for a recording, every buffer.
    owners: Vec<Arc<Allocation>>,
    /// The arguments in host memory, each with the index of the word that is to hold its address.
    hosts: Vec<(usize, Host, Access)>,
    /// The lengths of the shortest and the longest plane of a linear `Disjoint`.
    outputs: [usize; 2],
    reduction: Option<BlockTotals>,
    error: Option<Error>,
    borrow: PhantomData<fn(&'h ()) -> &'h ()>,
}

#[inline]
fn launch_of(step: &mut Step) -> &mut KernelCall {
    let Step::Launch(call) = step else { unreachable!("a call's step is a launch") };
    call
}

/// The memory of a `GridReduction`, which is allocated once the number of blocks is known.
#[derive(Clone, Copy)]
struct BlockTotals {
    /// The word that is to hold its address.
    word: usize,
    bytes_each: usize,
}

#[cold]
fn unfit_element<T>(kernel: &str) -> Error {
    Error::invalid(format!(
        "`{kernel}` cannot take a reference to `{}`, which has size {} and alignment {}: an element \
         must not be empty, or aligned to more than {ALIGNMENT} bytes; pass it by value, or change \
         the type",
        std::any::type_name::<T>(),
        size_of::<T>(),
        align_of::<T>()
    ))
}

impl<'q, 'h> Call<'q, 'h> {
    #[inline]
    pub fn new(queue: &'q impl Sealed<'h>, kernel: &'static Kernel, shape: Launch) -> Self {
        let header = if kernel.spec.foreign { 0 } else { HEADER_WORDS };
        let (touches, owners, hosts) = Default::default();
        let (sides, facts) = shape.plan(&kernel.spec);
        Self {
            target: queue.target(),
            kernel,
            shape,
            sides,
            facts,
            constants: SmallVec::new(),
            step: Step::Launch(KernelCall::new(kernel, header)),
            bytes: 8 * header,
            shared_bytes: kernel.spec.static_shared,
            touches,
            owners,
            hosts,
            outputs: [usize::MAX, 0],
            reduction: None,
            error: None,
            borrow: PhantomData,
        }
    }

    pub(crate) fn target(&self) -> Target<'q> {
        self.target
    }

    #[inline]
    pub(crate) fn check<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| _ = self.error.get_or_insert(error)).ok()
    }

    #[inline]
    fn word(&mut self, word: usize) -> &mut Self {
        let words = self.words();
        words.push(MaybeUninit::new(word as u64));
        self.bytes = 8 * words.len();
        self
    }

    #[inline]
    fn words(&mut self) -> &mut Words {
        &mut launch_of(&mut self.step).words
    }

    /// Passes a word that the kernel takes for a size.
    #[inline]
    fn count(&mut self, count: usize) -> &mut Self {
        self.facts.is_small &= count < SMALL;
        self.word(count)
    }

    /// Passes a value whose type is written as `usize`, which can be a user's name for another.
    #[inline]
    pub fn size<T: Copy + 'static>(&mut self, value: T) -> &mut Self {
        let size = (&value as &dyn Any).downcast_ref::<usize>();
        self.facts.is_small &= size.is_some_and(|&size| size < SMALL);
        self.value(value)
    }

    /// Makes the next of the kernel's `constants` this value, which is passed too.
    #[inline]
    pub fn fix(&mut self, value: impl Constant) {
        self.constants.push(value.to_word());
    }

    #[inline]
    fn divide(&mut self, division: Division) {
        let [blocks, threads] = self.sides;
        self.facts.coverage = self.facts.coverage.min(division.coverage(blocks, threads));
    }

    #[inline]
    pub fn pad(&mut self) -> &mut Self {
        self.word(0)
    }

    #[inline]
    pub fn value<T: Copy>(&mut self, value: T) -> &mut Self {
        let is_packed = self.kernel.spec.foreign;
        let start = self.bytes.next_multiple_of(if is_packed { align_of::<T>() } else { 8 });
        self.bytes = start
            + if is_packed { size_of::<T>() } else { 8 * warplend_device::abi::value_words::<T>() };
        let words = &mut launch_of(&mut self.step).words;
        words.resize(self.bytes.div_ceil(8), MaybeUninit::new(0));
        // SAFETY: the words have just been given room for it.
        unsafe { words.as_mut_ptr().byte_add(start).cast::<T>().write_unaligned(value) };
        self
    }

    #[inline(always)]
    pub(crate) fn region(&mut self, region: Region<'_>, access: Access) {
        if region.owner.device != *self.target.device() {
            self.check(region.check_device(self.target.device()));
        }
        self.touches.push(region.touch(access));
        if matches!(self.target.mode, Mode::Record(_)) {
            self.owners.push(Arc::clone(region.owner));
        }
        self.word(region.address());
    }

    /// Passes the address of a whole buffer.
    #[inline]
    pub fn handle(&mut self, handle: &Handle, access: Access) -> &mut Self {
        self.region(Region::whole(&handle.0), access);
        self
    }

    /// Passes the address of a part of a buffer.
    #[inline]
    pub fn range(&mut self, range: &RangeHandle, access: Access) -> &mut Self {
        self.region(range.region(), access);
        self
    }

    pub(crate) fn host(&mut self, host: Host, access: Access) {
        self.check(self.target.check_host_memory());
        self.check(host.check(self.target.device()));
        let word = self.words().len();
        self.hosts.push((word, host, access));
        self.pad();
    }

    /// Refuses an element of host memory that no device buffer could hold. Gives whether it fits.
    #[inline]
    pub(crate) fn check_element<T>(&mut self) -> bool {
        if !is_element::<T>() {
            self.error.get_or_insert(unfit_element::<T>(self.kernel.spec.name));
        }
        is_element::<T>()
    }

    /// Passes the address of a copy of `value`.
    pub(crate) fn constant<T: Pod>(&mut self, value: T) {
        if !self.check_element::<T>() {
            return;
        }
        let target = self.target;
        let bytes = bytemuck::bytes_of(&value);
        let filled = target
            .allocate(bytes.len())
            .and_then(|it| target.fill(Region::whole(&it), bytes).map(|_| it));
        if let Some(allocation) = self.check(filled) {
            self.temporary(allocation);
        }
    }

    /// Passes the address of memory that the caller does not keep.
    pub(crate) fn temporary(&mut self, allocation: Arc<Allocation>) {
        self.region(Region::whole(&allocation), Access::Read);
        self.owners.push(allocation);
    }

    #[inline]
    pub fn scalar<T>(&mut self, scalar: impl ScalarIn<T>) -> &mut Self {
        BindScalar::bind(scalar, self);
        self
    }

    #[inline]
    pub fn input<T>(&mut self, input: impl In<'h, T>) -> &mut Self {
        let len = Bind::bind(input, self);
        self.count(len)
    }

    #[inline]
    pub fn cells<T>(&mut self, output: impl Out<'h, T>) -> &mut Self {
        let len = BindOutput::bind(output, self, Access::Write);
        self.count(len)
    }

    #[inline]
    pub fn output<T, F: Form>(&mut self, output: impl Out<'h, T>) -> &mut Self {
        let len = BindOutput::bind(output, self, Access::Write);
        let plane = self.plane_len::<F>(len);
        self.outputs = [self.outputs[0].min(plane), self.outputs[1].max(plane)];
        self.divide(Division::new::<F>([plane, 1, 1]));
        self.count(len)
    }

    pub fn output_rows<T, F: Form>(&mut self, output: impl Out<'h, T>, width: usize) -> &mut Self {
        let len = BindOutput::bind(output, self, Access::Write);
        let plane = self.plane_len::<F>(len);
        if !plane.is_multiple_of(width) {
            let problem = format!("rows of {width}; pass a width that divides {plane}");
            self.refuse_extents(Division::planes::<F>(), plane, &problem);
        }
        let height = plane.checked_div(width).unwrap_or(0);
        self.divide(Division::new::<F>([width, height, 1]));
        self.count(len).count(width).count(height)
    }

    pub fn output_volume<T, F: Form>(
        &mut self,
        output: impl Out<'h, T>,
        extents: [usize; 3],
    ) -> &mut Self {
        let len = BindOutput::bind(output, self, Access::Write);
        let plane = self.plane_len::<F>(len);
        let [width, height, depth] = extents;
        if width.saturating_mul(height).saturating_mul(depth) != plane {
            let problem = format!(
                "a volume of {width} x {height} x {depth}; pass extents whose product is {plane}"
            );
            self.refuse_extents(Division::planes::<F>(), plane, &problem);
        }
        self.divide(Division::new::<F>(extents));
        self.count(len).count(width).count(height).count(depth)
    }

    #[inline]
    fn plane_len<F: Form>(&mut self, len: usize) -> usize {
        let planes = Division::planes::<F>();
        if !len.is_multiple_of(planes) {
            let problem = format!("{planes} planes; pass a multiple of {planes} elements");
            self.refuse_extents(1, len, &problem);
        }
        len / planes
    }

    /// `problem` starts with what the `len` elements of each plane do not make.
    #[cold]
    fn refuse_extents(&mut self, planes: usize, len: usize, problem: &str) {
        let name = self.kernel.spec.name;
        let planes = if planes == 1 { String::new() } else { format!("{planes} planes of ") };
        self.error.get_or_insert(Error::invalid(format!(
            "`{name}` was given {planes}{len} elements, which do not make {problem}"
        )));
    }

    pub fn reduction<T>(&mut self, result: impl Out<'h, T>) -> &mut Self {
        let len = BindOutput::bind(result, self, Access::Write);
        let name = self.kernel.spec.name;
        if len != 1 {
            self.error.get_or_insert(Error::invalid(format!(
                "`{name}` was given {len} elements for a `GridReduction`, which has one result; \
                 pass a `DeviceScalar`, or a view of one element"
            )));
        }
        // A launch has one counter for the blocks that have reduced.
        let totals = BlockTotals { word: self.words().len(), bytes_each: size_of::<T>() };
        if self.reduction.replace(totals).is_some() {
            self.error.get_or_insert(Error::invalid(format!(
                "`{name}` has two `GridReduction`s, but a kernel can have one; reduce an array or \
                 a struct"
            )));
        }
        self.pad()
    }

    pub fn shared<T>(&mut self, len: usize) -> &mut Self {
        self.dynamic_shared(len, size_of::<T>(), align_of::<T>().max(16))
    }

    pub fn arena(&mut self, bytes: usize) -> &mut Self {
        self.dynamic_shared(bytes, 1, 128)
    }

    fn dynamic_shared(&mut self, len: usize, size: usize, alignment: usize) -> &mut Self {
        let offset = self.shared_bytes.checked_next_multiple_of(alignment).unwrap_or(usize::MAX);
        self.shared_bytes = offset.saturating_add(len.saturating_mul(size));
        if self.kernel.spec.foreign { self } else { self.word(offset).word(len) }
    }

    /// Queues the launch.
    ///
    /// # Errors
    /// The first error of an argument, or another [error of a launch](Launch#errors).
    ///
    /// # Safety
    /// The arguments are those that the kernel reads, with the accesses that it makes, and all
    /// device buffers among them are still alive.
    #[inline(never)]
    #[track_caller]
    pub unsafe fn submit(&mut self) -> Result<Completion<'h>> {
        // SAFETY: the caller promises it.
        let submitted = unsafe { self.try_submit() };
        submitted.map_err(|error| {
            error.returning(self.hosts.iter().filter_map(|(_, host, _)| host.take_back()))
        })
    }

    #[inline(always)]
    #[track_caller]
    unsafe fn try_submit(&mut self) -> Result<Completion<'h>> {
        self.error.take().map_or(Ok(()), Err)?;
        let Self { target, kernel, shared_bytes, bytes, .. } = *self;
        let backend = target.device().backend();
        let name = kernel.spec.name;
        // A recording may be replayed with a token.
        let may_be_cancelled = target.is_cancellable() || matches!(target.mode, Mode::Record(_));
        let start = if may_be_cancelled { Start::Cancellable } else { Start::Plain };
        let mut variant = Variant { facts: self.facts, start, fits_any_block: false };
        let kernel =
            if self.constants.is_empty() { kernel } else { kernel.with_constants(&self.constants) };
        let mut resources = backend.resources(kernel, variant)?;
        if self.sides[1].into_iter().fold(1, u32::saturating_mul) > resources.max_threads {
            variant.fits_any_block = true;
            resources = backend.resources(kernel, variant)?;
        }
        if shared_bytes > resources.max_shared_bytes {
            let most = resources.max_shared_bytes;
            return Err(Error::invalid(format!(
                "`{name}` needs {shared_bytes} bytes of shared memory, but a block on this device can have {most}; use smaller arrays"
            )));
        }
        let Some([blocks, threads]) =
            self.shape.fit(backend, kernel, variant, &resources, shared_bytes)?
        else {
            return Ok(Completion::new(None));
        };
        if let Some(totals) = self.reduction {
            self.allocate_totals(totals, blocks)?;
        }
        let owners_of_one =
            if self.shape.least_threads() >= self.outputs[1] { self.outputs[0] } else { 0 };
        let call = launch_of(&mut self.step);
        call.kernel = kernel;
        call.variant = variant;
        call.blocks = blocks;
        call.threads = threads;
        call.shared_bytes = shared_bytes;
        call.bytes = bytes;
        call.owners_of_one = owners_of_one;
        if let Mode::Inspect(last) = target.mode {
            last.replace(Some((call.clone(), resources)));
            return Ok(Completion::new(None));
        }
        // SAFETY: the caller promises the arguments, whose touches have been collected.
        unsafe {
            if !self.hosts.is_empty() {
                let call = call.clone();
                return self.submit_with_host_memory(call);
            }
            let claim = target
                .submit(name, &mut self.step, &self.touches, || std::mem::take(&mut self.owners))?;
            Ok(Completion::new(claim))
        }
    }

    #[inline(never)]
    #[track_caller]
    fn allocate_totals(&mut self, totals: BlockTotals, grid: [u32; 3]) -> Result<()> {
        let Some(blocks) = grid.into_iter().try_fold(1, u32::checked_mul) else {
            return Err(Error::invalid(format!(
                "`{}` has a `GridReduction`, which takes fewer than 2^32 blocks, not a grid of \
                 {grid:?}; use fewer threads that each do more",
                self.kernel.spec.name
            )));
        };
        if blocks > 1 {
            let memory = self.target.allocate(totals.bytes_each.saturating_mul(blocks as usize))?;
            self.touches.push(Region::whole(&memory).touch(Access::Overwrite));
            self.words()[totals.word] = MaybeUninit::new(memory.address as u64);
            self.owners.push(memory);
        }
        Ok(())
    }

    #[inline(never)]
    #[track_caller]
    unsafe fn submit_with_host_memory(&mut self, mut call: KernelCall) -> Result<Completion<'h>> {
        let target = self.target;
        let channel = self.target.channel;
        let name = self.kernel.spec.name;
        // Only plain borrows may make the call block.
        let may_block = matches!(target.mode, Mode::Run)
            && !target.is_cancellable()
            && self
                .hosts
                .iter()
                .all(|(_, host, _)| host.pinned.is_none() && host.custody.is_none());
        let is_in_place = (may_block || channel.is_inline())
            && transfer::can_work_in_place(channel, &self.touches);
        let mut copies = Vec::new();
        for (word, host, access) in &self.hosts {
            let mut address = host.address;
            if !is_in_place {
                let copy = target.allocate(host.bytes())?;
                self.touches.push(Region::whole(&copy).touch(*access));
                address = copy.address;
                copies.push(copy);
            } else if let Some(pinned) = &host.pinned {
                self.touches.push(
                    Region::whole(pinned)
                        .part(address - pinned.address, host.bytes())
                        .touch(*access),
                );
            }
            call.words[*word] = MaybeUninit::new(address as u64);
        }
        let copied = || {
            self.hosts
                .iter()
                .zip(&copies)
                .filter(|(_, copy)| copy.bytes > 0)
                .map(|((_, host, access), copy)| (host, Region::whole(copy), *access))
        };
        // SAFETY: borrows last for `'h`, which the completion or the scope holds. Work in place is
        // waited for here.
        unsafe {
            for (host, copy, _) in copied().filter(|(.., access)| *access != Access::Overwrite) {
                transfer::start_upload(target, host, copy)?;
            }
            let submitted = target.submit(name, &mut Step::Launch(call), &self.touches, Vec::new);
            if is_in_place {
                channel.order().wait_to_end_borrow(channel.lane(), Wait::LaunchInPlace)?;
            }
            let Some(launch) = submitted? else { unreachable!("host memory is not recorded") };
            if self.hosts.iter().all(|(.., access)| *access == Access::Read) {
                return Ok(Completion::new(Some(launch)));
            }
            let mut receipts = vec![Receipt::from(launch)];
            for (host, copy, _) in copied().filter(|(.., access)| *access != Access::Read) {
                receipts.push(transfer::start_download(target, copy, true, host)?);
            }
            Ok(transfer::complete(target, receipts, true))
        }
    }
}
