//! The options of `#[kernel(...)]`.

use super::instances::Choice;
use proc_macro2::TokenStream;
use syn::meta::ParseNestedMeta;
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::{Error, Expr, Ident, Lit, LitBool, LitStr, Result, Token, parse_quote};

/// The options whose values are numbers: first as expressions, later evaluated.
#[derive(Clone, PartialEq)]
pub struct Numbers<N> {
    pub block: Option<[N; 3]>,
    pub cluster: Option<[N; 3]>,
    pub max_threads: Option<N>,
    pub min_blocks: Option<N>,
    pub max_registers: Option<N>,
    pub stack: Option<N>,
    pub unroll_threshold: Option<N>,
}

impl<N> Numbers<N> {
    /// Converts each number, in a fixed order.
    pub fn map<M>(&self, mut convert: impl FnMut(&N) -> M) -> Numbers<M> {
        Numbers {
            block: self.block.as_ref().map(|shape| shape.each_ref().map(&mut convert)),
            cluster: self.cluster.as_ref().map(|shape| shape.each_ref().map(&mut convert)),
            max_threads: self.max_threads.as_ref().map(&mut convert),
            min_blocks: self.min_blocks.as_ref().map(&mut convert),
            max_registers: self.max_registers.as_ref().map(&mut convert),
            stack: self.stack.as_ref().map(&mut convert),
            unroll_threshold: self.unroll_threshold.as_ref().map(&mut convert),
        }
    }
}

impl<N> Default for Numbers<N> {
    fn default() -> Self {
        Self {
            block: None,
            cluster: None,
            max_threads: None,
            min_blocks: None,
            max_registers: None,
            stack: None,
            unroll_threshold: None,
        }
    }
}

impl Numbers<Expr> {
    /// The values, if all are written as literals.
    pub fn literals(&self) -> Option<Numbers<u64>> {
        let mut complete = true;
        let values = self.map(|expr| {
            complete &= literal(expr).is_some();
            literal(expr).unwrap_or(0)
        });
        complete.then_some(values)
    }

    /// Checks `values`, which these expressions gave, against the limits of every GPU.
    pub fn check(&self, values: &Numbers<u64>) -> Result<Numbers<u32>> {
        let within = |name: &str, written: Option<&Expr>, value: Option<u64>, least, most: u32| {
            match written.zip(value) {
                Some((written, value)) if !(least..=u64::from(most)).contains(&value) => {
                    let message = format!("{name} must be from {least} to {most}, but is {value}");
                    Err(Error::new_spanned(written, message))
                }
                _ => Ok(()),
            }
        };
        let volume = |shape: [u64; 3]| shape.into_iter().fold(1, u64::saturating_mul);
        let (block, cluster) = (self.block.as_ref(), self.cluster.as_ref());
        let threads = values.block.map(volume);
        within("the number of threads in a block", block.map(|it| &it[0]), threads, 1, 1024)?;
        within("a block's depth", block.map(|it| &it[2]), values.block.map(|it| it[2]), 1, 64)?;
        let blocks = values.cluster.map(volume);
        within("the number of blocks in a cluster", cluster.map(|it| &it[0]), blocks, 1, 8)?;
        let least = threads.unwrap_or(1);
        within("`max_threads`", self.max_threads.as_ref(), values.max_threads, least, 1024)?;
        within("`min_blocks`", self.min_blocks.as_ref(), values.min_blocks, 1, 32)?;
        within("`max_registers`", self.max_registers.as_ref(), values.max_registers, 16, 255)?;
        within("`stack`", self.stack.as_ref(), values.stack, 1, 512 << 10)?;
        let unroll = self.unroll_threshold.as_ref();
        within("`unroll_threshold`", unroll, values.unroll_threshold, 0, u32::MAX)?;
        Ok(values.map(|&value| value as u32))
    }
}

/// The value of an integer literal.
pub fn literal(expr: &Expr) -> Option<u64> {
    match expr {
        Expr::Group(group) => literal(&group.expr),
        Expr::Paren(paren) => literal(&paren.expr),
        Expr::Cast(cast) if matches!(&*cast.ty, syn::Type::Path(it) if it.path.is_ident("usize")) => {
            literal(&cast.expr)
        }
        Expr::Lit(syn::ExprLit { lit: Lit::Int(number), .. }) => number.base10_parse().ok(),
        _ => None,
    }
}

/// All that the attribute says.
#[derive(Default)]
pub struct Options {
    pub numbers: Numbers<Expr>,
    pub instances: Vec<Choice>,
    pub constants: Vec<Ident>,
    pub arch: Option<String>,
    pub fast_math: bool,
    pub fused_math: Option<bool>,
    pub optimise: Option<bool>,
    pub cooperative: bool,
}

impl Options {
    pub fn parse(tokens: TokenStream) -> Result<Self> {
        let mut options = Self::default();
        let mut seen: Vec<Ident> = Vec::new();
        let parser = syn::meta::parser(|option| {
            let name = option.path.require_ident()?.clone();
            if seen.contains(&name) {
                return Err(option.error(format!("`{name}` is given twice; remove one")));
            }
            options.set(&name.to_string(), &option)?;
            seen.push(name);
            Ok(())
        });
        parser.parse2(tokens)?;

        let needs = |name: &str, met: bool, message: &str| match seen.iter().find(|it| *it == name)
        {
            Some(name) if !met => Err(Error::new(name.span(), message)),
            _ => Ok(()),
        };
        let bounded = options.numbers.block.is_some() || options.numbers.max_threads.is_some();
        needs(
            "min_blocks",
            bounded,
            "`min_blocks` needs a block size; add `block` or `max_threads`",
        )?;
        needs(
            "fast_math",
            options.fused_math != Some(false),
            "`fast_math` fuses products; remove it, or `fused_math = false`",
        )?;
        let has_clusters = options.arch.as_deref().and_then(generation) >= Some(90);
        needs(
            "cluster",
            has_clusters,
            "clusters came with sm_90; add `arch = \"sm_90\"` or later",
        )?;
        Ok(options)
    }

    fn set(&mut self, name: &str, option: &ParseNestedMeta<'_>) -> Result<()> {
        let numbers = &mut self.numbers;
        let value = || match option.value() {
            Ok(input) => input.parse::<Expr>(),
            Err(_) => Err(option.error(format!("write `{name} = ` and a number"))),
        };
        let switch = || match option.value() {
            Ok(input) => input.parse::<LitBool>().map(|it| Some(it.value)),
            Err(_) => Ok(Some(true)),
        };
        match name {
            "block" => numbers.block = Some(shape(value()?)?),
            "cluster" => numbers.cluster = Some(shape(value()?)?),
            "max_threads" => numbers.max_threads = Some(value()?),
            "min_blocks" => numbers.min_blocks = Some(value()?),
            "max_registers" => numbers.max_registers = Some(value()?),
            "stack" => numbers.stack = Some(value()?),
            "unroll_threshold" => numbers.unroll_threshold = Some(value()?),
            "fast_math" => self.fast_math = true,
            "fused_math" => self.fused_math = switch()?,
            "optimise" => self.optimise = switch()?,
            "cooperative" => self.cooperative = true,
            "arch" => {
                let arch: LitStr = option.value()?.parse()?;
                if generation(&arch.value()) < Some(75) {
                    let message = "name an architecture from \"sm_75\" on, such as \"sm_90a\"";
                    return Err(Error::new(arch.span(), message));
                }
                self.arch = Some(arch.value());
            }
            "instances" => {
                let list;
                syn::parenthesized!(list in option.input);
                self.instances.extend(Punctuated::<Choice, Token![,]>::parse_terminated(&list)?);
            }
            "constants" => {
                let list;
                syn::parenthesized!(list in option.input);
                self.constants.extend(Punctuated::<Ident, Token![,]>::parse_terminated(&list)?);
            }
            _ => {
                return Err(option.error(format!(
                    "unknown option `{name}`; the options are `block`, `instances`, `fused_math`, \
                     `fast_math`, `constants`, `cooperative`, `stack`, `max_threads`, `min_blocks`, \
                     `max_registers`, `unroll_threshold`, `optimise`, `cluster` and `arch`"
                )));
            }
        }
        Ok(())
    }
}

fn shape(expr: Expr) -> Result<[Expr; 3]> {
    let sides = match expr {
        Expr::Group(group) => return shape(*group.expr),
        Expr::Array(array) if (1..=3).contains(&array.elems.len()) => {
            array.elems.into_iter().collect()
        }
        Expr::Array(_) | Expr::Tuple(_) | Expr::Repeat(_) => {
            return Err(Error::new_spanned(expr, "a shape is a number, `[x, y]` or `[x, y, z]`"));
        }
        number => vec![number],
    };
    let mut sides = sides.into_iter();
    Ok([(); 3].map(|()| sides.next().unwrap_or_else(|| parse_quote!(1))))
}

/// The number in an architecture's name, such as 90 for `sm_90a`.
fn generation(arch: &str) -> Option<u32> {
    let digits = arch.strip_prefix("sm_")?;
    digits.strip_suffix(['a', 'f']).unwrap_or(digits).parse().ok()
}
