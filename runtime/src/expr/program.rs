//! Kernels that are made at run time: expressions, and then a consumer of their values.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::sync::Mutex;

use smallvec::SmallVec;
use warplend_device::abi::cpu::{self, Batch};
use warplend_device::abi::{Facts, pack};

use super::postfix::{Op, Operand, Postfix};
use super::{Expr, Number, interpret, ptx};
use crate::backend::{Kernel, Spec};
use crate::error::{Error, Result};
use crate::launch::{Call, Launch};
use crate::memory::Handle;
use crate::order::Access;
use crate::ptx::{Builder, Register};
use crate::queue::Queue;
use crate::sync::lock;

/// What follows the expressions in a generated kernel.
pub trait Consumer: Send + Sync + 'static {
    const NAME: &'static str;

    /// How many words of arguments it takes.
    fn words(&self) -> usize;

    /// Writes its part of the kernel.
    fn write_ptx(&self, ptx: &mut Builder, inputs: &Inputs);

    /// The whole launch, on the CPU.
    ///
    /// # Safety
    /// The words are what the launch was given.
    unsafe fn run(&self, values: &[u64], words: &[u64]);
}

/// The registers that a [`Consumer`] starts with.
pub struct Inputs {
    /// The value of each expression, in its own type.
    pub values: Vec<Register>,
    /// The consumer's arguments, each a `u64`.
    pub words: Vec<Register>,
    /// The global address of a `u32` counter, which is zero and must be left so.
    pub ticket: Register,
}

/// A list of expressions.
#[derive(Clone, Default)]
pub struct Program(Postfix);

impl<T: Number> From<Expr<T>> for Program {
    fn from(expr: Expr<T>) -> Self {
        Self(expr.postfix)
    }
}

/// The `run` method of a consumer, whatever its type.
type Run = dyn Fn(&[u64], &[u64]) + Send + Sync;

pub struct Generated {
    kernel: Kernel,
    ops: Vec<Op>,
    run: Box<Run>,
    words: usize,
}

impl Program {
    /// With a consumer's words, these fit a kernel's 4,096 bytes of parameters.
    pub const MAX_OPERANDS: usize = 400;

    pub fn append(&mut self, other: Self) {
        self.0.append(other.0);
    }

    pub fn operands(&self) -> usize {
        self.0.operands.len()
    }

    pub fn reads(&self, scalar: &Handle) -> bool {
        self.0
            .operands
            .iter()
            .any(|operand| matches!(operand, Operand::Scalar(own) if own == scalar))
    }

    /// A launch with the operands bound. The consumer's words come next.
    pub fn call<'q, 'h>(
        &self,
        queue: &'q impl Queue<'h>,
        generated: &'static Generated,
        shape: Launch,
    ) -> Call<'q, 'h> {
        let mut call = Call::new(
            queue,
            &generated.kernel,
            if queue.device().is_gpu() { shape } else { Launch::new(1, 1) },
        );
        call.value(std::ptr::from_ref(generated).expose_provenance());
        for operand in &self.0.operands {
            match operand {
                Operand::Constant(bits) => call.value(*bits),
                Operand::Scalar(handle) => call.handle(handle, Access::Read),
            };
        }
        call
    }
}

/// The first word tells the CPU which kernel this is.
unsafe fn cpu_entry(batch: &Batch<'_>) {
    let words = cpu::words(batch);
    // SAFETY: every word was given a number, and `Program::call` bound the first ones.
    unsafe {
        let words = std::slice::from_raw_parts(words.as_ptr().cast::<u64>(), words.len());
        let generated = &*(words[0] as *const Generated);
        let (operands, rest) = words[1..].split_at(words.len() - 1 - generated.words);
        (generated.run)(
            &interpret::run(&generated.ops, operands)
                .unwrap_or_else(|| panic!("{}", ptx::DIVIDED_BY_ZERO)),
            rest,
        );
    }
}

/// The kernels of one kind of consumer. They live as long as the process.
pub struct KernelCache<C>(
    Mutex<BTreeMap<Box<[u8]>, &'static Generated>>,
    std::marker::PhantomData<C>,
);

impl<C: Consumer> KernelCache<C> {
    #[expect(clippy::new_without_default, reason = "it is for statics")]
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()), std::marker::PhantomData)
    }

    /// `key` tells apart the consumers that follow equal programs.
    ///
    /// # Errors
    /// `InvalidInput` if the operands and the consumer's words do not fit a kernel's parameters.
    pub fn get(
        &self,
        program: &Program,
        key: &[u8],
        consumer: impl FnOnce() -> C,
    ) -> Result<&'static Generated> {
        let ops = &program.0.ops;
        let mut whole = SmallVec::<[u8; 128]>::from_slice(&ops.len().to_ne_bytes());
        whole.extend_from_slice(bytemuck::cast_slice(ops));
        whole.extend_from_slice(key);
        let mut known = lock(&self.0);
        if let Some(generated) = known.get(&*whole) {
            return Ok(generated);
        }
        let consumer = consumer();
        let words = consumer.words();
        let most = 509;
        if program.operands() + words > most {
            return Err(Error::invalid(format!(
                "one launch takes up to {most} numbers and scalars, not {}; evaluate a part first",
                program.operands() + words
            )));
        }
        let module = ptx::module(ops, &consumer);
        let text = pack(&[(Facts::default(), module)], &[]) + "\0";
        let symbol = Box::leak(CString::new(C::NAME).unwrap_or_default().into_boxed_c_str());
        let kernel = Kernel::new(Spec {
            name: C::NAME,
            symbol,
            ptx: Some(text.leak()),
            cpu: Some(cpu_entry),
            ..Spec::DEFAULT
        });
        // SAFETY: only `cpu_entry` calls this, with the launch's words.
        let run =
            Box::new(move |values: &[u64], words: &[u64]| unsafe { consumer.run(values, words) });
        let generated = Box::leak(Box::new(Generated { kernel, ops: ops.to_vec(), run, words }));
        known.insert(whole[..].into(), generated);
        Ok(generated)
    }
}
