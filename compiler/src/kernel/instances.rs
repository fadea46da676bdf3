//! Takes the instances of open kernels to their PTX.
//!
//! Each is cached on its own, so that a new closure compiles only what takes it. Those that are
//! missing share a build as far as they have the same options.

use std::fmt::Write;
use std::path::PathBuf;

use super::{Job, Product, invocation, with_program};
use crate::instances::{Instance, Survey};
use crate::ir::{Field, Types};
use crate::reach::{Anchor, Program, Source};
use crate::{Error, Module, Request, cache, host};

/// The most instances in one build. The optimiser reads the whole build's IR for each entry point,
/// so a larger build is slower.
const BATCH: usize = 12;
/// Starts a comment with the GPU's definition of a parameter.
const FIELD: &str = "// field ";

/// Why an instance has no PTX.
pub struct Failure {
    pub error: Error,
    /// The key of the `closure!` in the crate being compiled that is closest to the fault.
    pub closure: Option<String>,
}

/// What the GPU's build has made of an instance.
pub struct Compiled {
    pub module: Module,
    /// The GPU's definition of each parameter that is passed by value.
    pub fields: Vec<Field>,
    /// The key of the first `closure!` in it that is in the crate being compiled.
    pub closure: Option<String>,
}

/// An instance that is ready to be compiled or read from the cache.
struct Planned<'a> {
    instance: &'a Instance,
    request: Request,
    anchor: Anchor,
    whole: Source,
    entry: PathBuf,
}

/// Each request has the one entry point of its instance.
pub fn compile_instances(
    survey: &Survey,
    requests: &[(&Instance, Request)],
) -> Result<Vec<Result<Compiled, Failure>>, Error> {
    with_program(invocation()?, |program| {
        let mut plans: Vec<_> =
            requests.iter().map(|(it, request)| plan(program, survey, it, request)).collect();
        let mut missing: Vec<_> = (0..plans.len()).collect();
        missing.retain(|&at| plans[at].as_ref().is_ok_and(|it| !cache::is_present(&it.entry)));
        while let Some(&first) = missing.first() {
            let options = |at: usize| plans[at].as_ref().ok().map(|it| &it.request.options);
            let is_alike = |at: &mut usize| options(*at) == options(first);
            let batch: Vec<_> = missing.extract_if(.., is_alike).take(BATCH).collect();
            let planned: Vec<_> = batch.iter().flat_map(|&at| &plans[at]).collect();
            if planned.len() > 1 && build(program, survey, &planned).is_ok() {
                continue;
            }
            // Only a build of its own tells which instance is at fault.
            for at in batch {
                if let Ok(planned) = &plans[at]
                    && let Err(error) = build(program, survey, &[planned])
                {
                    plans[at] = Err(failure(program, &planned.anchor, error));
                }
            }
        }
        let read = |planned: Planned<'_>| {
            let module = with_job(&planned.request, &planned.anchor, |job| {
                job.read(&planned.entry, 0, &planned.whole)
            });
            let module = module.map_err(|error| Failure { error, closure: None })?;
            let closure = planned.anchor.own_closures.first().map(|(key, _)| key.clone());
            Ok(Compiled { fields: fields_in(&module.ptx), module, closure })
        };
        Ok(plans.into_iter().map(|it| it.and_then(read)).collect())
    })
}

fn failure(program: &Program, anchor: &Anchor, error: Error) -> Failure {
    Failure { closure: program.closure_at_fault(&anchor.own_closures, &error), error }
}

fn with_job<T>(
    request: &Request,
    anchor: &Anchor,
    work: impl FnOnce(&Job<'_>) -> Result<T, Error>,
) -> Result<T, Error> {
    super::with_job(request, anchor, Product::Instances, work)
}

fn plan<'a>(
    program: &mut Program,
    survey: &Survey,
    instance: &'a Instance,
    request: &Request,
) -> Result<Planned<'a>, Failure> {
    let anchor = Anchor::of_instances(program, survey, &[instance], &request.entries)
        .map_err(|(error, closure)| Failure { error, closure })?;
    let mut request = request.clone();
    let mut identify = || {
        if request.options.fused_math.is_none() {
            request.options.fused_math = Some(host::has_fused_math(program.home_of(&anchor))?);
        }
        with_job(&request, &anchor, |job| job.identify(program))
    };
    match identify() {
        Ok((whole, entry)) => Ok(Planned { instance, request, anchor, whole, entry }),
        Err(error) => Err(failure(program, &anchor, error)),
    }
}

fn build(program: &mut Program, survey: &Survey, batch: &[&Planned<'_>]) -> Result<(), Error> {
    let mut request = batch[0].request.clone();
    request.entries = batch.iter().flat_map(|it| it.request.entries.clone()).collect();
    let instances: Vec<_> = batch.iter().map(|it| it.instance).collect();
    let anchor = Anchor::of_instances(program, survey, &instances, &request.entries)
        .map_err(|(error, _)| error)?;
    let (modules, compiled) = with_job(&request, &anchor, |job| job.build_all(program))?;
    let store = |(planned, ptx): (&&Planned<'_>, String)| {
        super::store(&planned.entry, &[ptx], &compiled, &planned.whole)
    };
    batch.iter().zip(modules).try_for_each(store)
}

/// Comments that say what the IR's probe `key` shows of an instance's parameters.
pub fn note_fields(types: &Types<'_>, key: usize) -> String {
    let fields = types.probed(key as u64).map(|it| types.parameters(it)).unwrap_or_default();
    fields.iter().fold(String::new(), |mut text, Field { name, summary, has_pointer }| {
        let _ = writeln!(text, "{FIELD}{name} {summary} {has_pointer}");
        text
    })
}

fn fields_in(ptx: &str) -> Vec<Field> {
    let field = |line: &str| {
        let mut words = line.strip_prefix(FIELD)?.split(' ');
        Some(Field {
            name: words.next()?.to_owned(),
            summary: words.next()?.parse().ok()?,
            has_pointer: words.next()?.parse().ok()?,
        })
    };
    ptx.lines().filter_map(field).collect()
}
