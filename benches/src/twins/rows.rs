//! The rows of a group of applications, which all come from one measurement of each.

use std::sync::OnceLock;

use super::{Math, Times};
use crate::harness::{Comparison, Context, Result, Unit};

pub struct Application {
    name: &'static str,
    measure: fn(&Context) -> Result<Times>,
    times: OnceLock<Times>,
}

impl Application {
    pub const fn new(name: &'static str, measure: fn(&Context) -> Result<Times>) -> Self {
        Self { name, measure, times: OnceLock::new() }
    }

    /// One case for each of these applications, or only for the one that is named.
    pub fn cases(
        context: &Context,
        all: &[Self],
        only: Option<&str>,
        math: Math,
    ) -> Result<Vec<Comparison>> {
        let chosen = all.iter().filter(|it| only.is_none_or(|name| name == it.name));
        chosen.map(|application| application.compare(context, math)).collect()
    }

    fn compare(&self, context: &Context, math: Math) -> Result<Comparison> {
        let times = match self.times.get() {
            Some(times) => times,
            None => {
                let times = (self.measure)(context)?;
                context.device.trim();
                self.times.get_or_init(|| times)
            }
        };
        let ours = match math {
            Math::Exact => times.exact,
            Math::Fused => times.fused,
        };
        Ok(Comparison::new(self.name, Unit::Milliseconds, [ours, times.twin]))
    }
}

/// Defines the `GROUP` whose twins are in `cuda/NAME.cu`.
///
/// Its rows are `NAME` and `NAME_exact`, which are means, `NAME_worst`, and for each application
/// `app_APPLICATION` and `app_APPLICATION_exact`. Those without `_exact` have fused products.
macro_rules! group {
    (@row $name:expr, $only:expr, $math:ident) => {
        $crate::harness::Benchmark::gpu($name, |context| {
            use $crate::twins::{Application, Math};
            Application::cases(context, &APPLICATIONS, $only, Math::$math)
        })
    };
    ($group:literal, $($name:literal => $measure:path,)*) => {
        static APPLICATIONS: [$crate::twins::Application; [$($name),*].len()] =
            [$($crate::twins::Application::new($name, $measure)),*];

        pub const GROUP: $crate::harness::Group = $crate::harness::Group {
            name: $group,
            cuda: Some($crate::harness::CudaSource {
                text: concat!(
                    include_str!("../../cuda/twins.cuh"),
                    include_str!(concat!("../../cuda/", $group, ".cu")),
                ),
                libraries: &[],
            }),
            benchmarks: &[
                $(
                    $crate::twins::group!(@row concat!("app_", $name), Some($name), Fused),
                    $crate::twins::group!(@row concat!("app_", $name, "_exact"), Some($name), Exact),
                )*
                $crate::twins::group!(@row $group, None, Fused).mean(),
                $crate::twins::group!(@row concat!($group, "_worst"), None, Fused),
                $crate::twins::group!(@row concat!($group, "_exact"), None, Exact).mean(),
            ],
        };
    };
}
pub(crate) use group;
