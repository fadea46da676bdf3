//! Sparse products and solvers, against cuSPARSE, cuBLAS and fused CUDA C++.

use std::ffi::{c_int, c_void};

use warplend_kernels::sparse::{CsrMatrix, Method, Settings, Solver, Stencil};
use warplend_kernels::{Vector, fuse};

use crate::harness::data::{check_each, uniform_f64};
use crate::harness::{
    Baselines, Benchmark, Comparison, Context, CudaSource, Group, Result, Unit, check_status,
    interleave, wall,
};

pub const GROUP: Group = Group {
    name: "sparse",
    cuda: Some(CudaSource {
        text: include_str!("../cuda/sparse.cu"),
        libraries: &["cublas", "cusparse"],
    }),
    benchmarks: &[
        Benchmark::gpu("cg_user", users_cg),
        Benchmark::gpu("cg_small", |context| solves(context, LIBRARY_CG, SMALL)),
        Benchmark::gpu("cg_medium", |context| solves(context, LIBRARY_CG, MEDIUM)),
        Benchmark::gpu("cg_large", |context| solves(context, LIBRARY_CG, LARGE)),
        Benchmark::gpu("cg_fused", |context| {
            solves(context, FUSED_CG, &[SMALL, MEDIUM, LARGE].concat())
        }),
        Benchmark::gpu("cg_sweep", |context| {
            let sides = [32, 64, 128, 256, 362, 512, 1000, 2000, 4000];
            solves(context, LIBRARY_CG, &sides.map(|side| (2, side)))
        }),
        Benchmark::gpu("gmres_small", |context| solves(context, LIBRARY_GMRES, &[(2, 128)])),
        Benchmark::gpu("spmv", products),
    ],
};

const CG_ITERATIONS: usize = 20;

/// A grid's axes, and the points along each.
pub type Grid = (u32, usize);

const SMALL: &[Grid] = &[(2, 32), (2, 128), (3, 22)];
const MEDIUM: &[Grid] = &[(2, 1000), (3, 100)];
const LARGE: &[Grid] = &[(2, 4000), (3, 256)];

/// The `Product` of `sparse.cu`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
enum Product {
    CsrDefault,
    CsrBalanced,
    SlicedEllpack,
}

/// A solver of `sparse.cu`.
#[derive(Clone, Copy)]
struct Rival {
    function: &'static str,
    product: Product,
    method: Method,
    iterations: usize,
}

const LIBRARY_CG: Rival = Rival {
    function: "library_cg",
    product: Product::CsrDefault,
    method: Method::Cg,
    iterations: CG_ITERATIONS,
};
const FUSED_CG: Rival =
    Rival { function: "fused_cg", product: Product::SlicedEllpack, ..LIBRARY_CG };
const LIBRARY_GMRES: Rival =
    Rival { function: "library_gmres", method: Method::Gmres, iterations: 60, ..LIBRARY_CG };

/// A `Problem` of `sparse.cu`, with `len` rows.
struct Library(Baselines, *mut c_void, usize);

impl Library {
    fn new(context: &Context, product: Product, a: &CsrMatrix<f64>, b: &[f64]) -> Result<Self> {
        type Create = unsafe extern "C" fn(
            *mut *mut c_void,
            Product,
            c_int,
            *const u32,
            *const u32,
            *const f64,
            *const f64,
            *const f64,
        ) -> c_int;
        let (baselines, mut problem, (offsets, indices, values)) =
            (context.baselines()?, std::ptr::null_mut(), a.as_csr());
        let inverse: Vec<_> = a.jacobi_diagonal().into_iter().map(f64::recip).collect();
        // SAFETY: that is its signature, and the arrays fit the square matrix.
        check_status(unsafe {
            baselines.function::<Create>("problem_create")?(
                &mut problem,
                product,
                b.len() as _,
                offsets.as_ptr(),
                indices.as_ptr(),
                values.as_ptr(),
                inverse.as_ptr(),
                b.as_ptr(),
            )
        })?;
        Ok(Self(baselines, problem, b.len()))
    }

    fn run(&self, name: &str, count: usize) -> Result<()> {
        // SAFETY: the solvers have this signature, and the product ignores the last argument.
        check_status(unsafe {
            self.0.function::<unsafe extern "C" fn(*mut c_void, c_int, *mut f64) -> c_int>(name)?(
                self.1, count as _, &mut 0.0,
            )
        })
    }

    fn check(&self, ours: &Vector<f64>) -> Result<()> {
        let mut x = vec![0.0; self.2];
        // SAFETY: that is its signature, and `x` has room for the rows.
        check_status(unsafe {
            self.0.function::<unsafe extern "C" fn(*mut c_void, *mut f64) -> c_int>(
                "problem_read_x",
            )?(self.1, x.as_mut_ptr())
        })?;
        check_each("x", &ours.to_vec()?, |i, value| {
            (value - x[i]).abs() <= 1e-8 * x[i].abs().max(1.0)
        })
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        // SAFETY: that is its signature, and the problem is not used again.
        let _ = unsafe {
            self.0
                .function::<unsafe extern "C" fn(*mut c_void)>("problem_destroy")
                .map(|destroy| destroy(self.1))
        };
    }
}

pub fn laplacian(axes: u32, side: usize) -> Result<CsrMatrix<f64>> {
    Ok(if axes == 2 {
        CsrMatrix::laplacian_2d([side; 2], Stencil::Star)
    } else {
        CsrMatrix::laplacian_3d([side; 3], Stencil::Star)
    }?)
}

fn solves(context: &Context, rival: Rival, grids: &[Grid]) -> Result<Vec<Comparison>> {
    let Rival { function, product, method, iterations } = rival;
    let stream = &context.stream;
    let case = |&(axes, side): &Grid| {
        let (a, b) = (laplacian(axes, side)?, uniform_f64(side.pow(axes), 1));
        let library = Library::new(context, product, &a, &b)?;
        let mut x = Vector::zeros(stream, b.len())?;
        let (mut solver, b) = (
            Solver::new(
                stream,
                &a.upload(stream)?,
                Settings::new(method).rtol(1e-12).max_iterations(iterations),
            )?,
            Vector::from_slice(stream, &b)?,
        );
        let times = interleave(
            || wall(|| Ok(solver.solve(stream, &b, &mut x)?.wait().map(drop)?)),
            || wall(|| library.run(function, iterations)),
        )?;
        library.check(&x)?;
        Ok(Comparison::new(
            format!("{axes}-D, {} rows, {} entries", a.rows(), a.entries()),
            Unit::Milliseconds,
            times,
        ))
    };
    grids.iter().map(case).collect()
}

fn users_cg(context: &Context) -> Result<Vec<Comparison>> {
    let (stream, a, b) = (&context.stream, laplacian(2, 128)?, uniform_f64(128 * 128, 1));
    let (library, n) = (Library::new(context, Product::CsrDefault, &a, &b)?, b.len());
    let (diagonal, a, b) = (
        Vector::from_slice(stream, &a.jacobi_diagonal())?,
        a.upload(stream)?,
        Vector::from_slice(stream, &b)?,
    );
    let [mut x, mut r, mut z, mut p, mut w] =
        [(); 5].map(|()| Vector::zeros(stream, n).expect("five small vectors fit"));
    let mut ours = || {
        let (mut rz, mut norm) = fuse(stream, |f| {
            x.fill(f, 0.0)?;
            r.copy_from(f, &b)?;
            z.pointwise_div(f, &r, &diagonal)?;
            p.copy_from(f, &z)?;
            Ok((r.dot(f, &z)?, z.norm2(f)?))
        })?;
        for _ in 0..CG_ITERATIONS {
            a.multiply(stream, &p, &mut w)?;
            rz = fuse(stream, |f| {
                let step = &rz / p.dot(f, &w)?;
                x.axpy(f, &step, &p)?;
                r.axpy(f, -step, &w)?;
                z.pointwise_div(f, &r, &diagonal)?;
                z.norm2_into(f, &mut norm)?;
                let next = r.dot(f, &z)?;
                p.aypx(f, &next / &rz, &z).map(|()| next)
            })?;
        }
        Ok(stream.get(&norm).map(drop)?)
    };
    let times =
        interleave(|| wall(&mut ours), || wall(|| library.run("library_cg", CG_ITERATIONS)))?;
    library.check(&x)?;
    Ok(vec![Comparison::new("2-D, 16384 rows", Unit::Milliseconds, times)])
}

/// Each baseline is the fastest of cuSPARSE's products for that matrix.
fn products(context: &Context) -> Result<Vec<Comparison>> {
    const REPEATS: usize = 20;
    let (stream, mut random) = (&context.stream, fastrand::Rng::with_seed(1));
    let band: Vec<_> = (0..300_000usize)
        .flat_map(|row| {
            (row.saturating_sub(25)..300_000.min(row + 26))
                .map(move |column| (row, column, 1.0 / (1 + row % 7 + column % 5) as f64))
        })
        .collect();
    let mut web = Vec::new();
    for row in 0..1 << 20 {
        let length = (3.0 / random.f64().powf(0.8)).min(2e5) as usize;
        web.extend((0..length).map(|_| (row, random.usize(..1 << 20), random.f64())));
    }
    let matrices = [
        ("stencil", laplacian(3, 128)?),
        ("banded", CsrMatrix::from_triplets(300_000, 300_000, &band)?),
        ("power law", CsrMatrix::from_triplets(1 << 20, 1 << 20, &web)?),
    ];
    let case = |(name, a): &(&str, CsrMatrix<f64>)| {
        let values = uniform_f64(a.rows(), 2);
        let (matrix, x, mut y) = (
            a.upload(stream)?,
            Vector::from_slice(stream, &values)?,
            Vector::zeros(stream, a.rows())?,
        );
        let against = |product| {
            let library = Library::new(context, product, a, &values)?;
            let mut ours = || {
                Ok((0..REPEATS)
                    .try_for_each(|_| matrix.multiply(stream, &x, &mut y))
                    .and(stream.synchronize())?)
            };
            let times = interleave(
                || wall(&mut ours),
                || wall(|| library.run("library_products", REPEATS)),
            )?;
            library.check(&y).map(|()| {
                Comparison::new(
                    format!("{name}, {} entries, against {product:?}", a.entries()),
                    Unit::Microseconds,
                    times.map(|it| it.per(REPEATS)),
                )
            })
        };
        let products = [Product::CsrDefault, Product::CsrBalanced, Product::SlicedEllpack];
        let cases: Vec<_> = products.into_iter().map(against).collect::<Result<_>>()?;
        Ok(cases.into_iter().min_by(|a, b| a.ratio().total_cmp(&b.ratio())).ok_or("no baseline")?)
    };
    matrices.iter().map(case).collect()
}
