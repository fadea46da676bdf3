//! A whole kernel: a loop over its output, around several shapes of which a launch chooses one.

use crate::traps::TRAPS;
use crate::writer::Writer;

/// Compiling a kernel has a high fixed cost, so each holds this many.
const SHAPES: usize = 5;

const PARAMETERS: &str = "t: Thread, shape: u32, threads: u64, a: usize, b: usize, c: usize, \
    u: u32, s: i32, w: i64, table: [u32; 8], x: &[u32], y: &[u16], idx: &[u8], \
    cells: Cells<u32>, tile: Shared<[u32; 16]>, other: Disjoint<u32>";

/// A way to visit the output, which defines `i`, `j` and `out`.
struct Form {
    name: &'static str,
    loops: &'static [&'static str],
    start: &'static str,
}

const EACH: Form = Form {
    name: "Each",
    loops: &["for (i, out) in out.each(t)"],
    start: "let j = t.local_index();",
};
const UNIFORM: Form = Form {
    name: "Each",
    loops: &["for (i, out) in out.each_uniform(t)"],
    start: "let (j, Some(out)) = (t.block_index(), out) else { continue };",
};
const ZIPPED: Form = Form {
    name: "Each",
    loops: &["for ((i, out), (j, other)) in out.each(t).zip(other.each(t))"],
    start: "*other += 1;",
};
const WIDE: Form = Form {
    name: "Wide<3>",
    loops: &["for (i, mut chunk) in out.each(t)"],
    start: "let j = chunk.as_mut_slice().len(); let out = &mut chunk.as_mut_slice()[j - 1];",
};
const GRID: Form = Form { name: "Grid", loops: &["for ([j, i], out) in out.each(t)"], start: "" };
const ROWS: Form = Form {
    name: "Rows",
    loops: &["for (j, mut row) in out.rows(t)", "for (i, out) in row.each()"],
    start: "",
};
const WARP_ROWS: Form = Form { name: "WarpRows", ..ROWS };
const TILES: Form = Form {
    name: "Tiles<2, 3>",
    loops: &["for (_, mut patch) in out.tiles(t)", "for ([j, i], out) in patch.each()"],
    start: "",
};

/// Consecutive seeds take these in turn.
const FORMS: [Form; 12] =
    [EACH, GRID, ZIPPED, EACH, WIDE, ROWS, EACH, UNIFORM, TILES, EACH, GRID, WARP_ROWS];

pub struct Kernel {
    /// The function, without its attribute.
    pub text: String,
    pub is_matrix: bool,
    /// Whether it also visits `other`.
    pub is_zipped: bool,
    /// For each shape, whether its threads would race.
    pub races: Vec<bool>,
}

impl Kernel {
    pub fn random(seed: u64) -> Self {
        let form = &FORMS[seed as usize % FORMS.len()];
        Self::around(Writer::new(seed), form, SHAPES, |writer, _| writer.shape())
    }

    pub fn of_traps() -> Self {
        Self::around(Writer::new(0), &EACH, TRAPS.len(), |writer, index| {
            writer.races = ["cells", "tile"].iter().any(|it| TRAPS[index].contains(it));
            TRAPS[index].lines().for_each(|line| writer.line(line.trim()));
        })
    }

    /// `shape` writes each of `count` shapes.
    fn around(
        mut writer: Writer,
        form: &Form,
        count: usize,
        shape: impl Fn(&mut Writer, usize),
    ) -> Self {
        let mut races = Vec::new();
        let mut visit = |w: &mut Writer| {
            w.line(form.start);
            w.line("let (mut acc, mut sum) = (mix(*out, (i + 100 * j) as u64), 0.0_f32);");
            w.block("match shape", |w| {
                for index in 0..count {
                    w.start_shape();
                    w.block(format!("{index} =>"), |w| shape(w, index));
                    races.push(w.races);
                }
                w.line("_ => {}");
            });
            w.line("*out = mix(acc, sum.to_bits() as u64);");
        };
        let signature = format!("pub fn subject({PARAMETERS}, out: Disjoint<u64, {}>)", form.name);
        writer.block(signature, |w| {
            w.line("if threads >> t.global_index() & 1 == 0 { return; }");
            w.line("let fuel = Fuel::default();");
            w.block(format!("'each: {}", form.loops[0]), |w| match form.loops.get(1) {
                Some(inner) => w.block(inner, visit),
                None => visit(w),
            });
        });
        let is_matrix = form.name != EACH.name && form.name != WIDE.name;
        Self { text: writer.text, is_matrix, is_zipped: form.loops == ZIPPED.loops, races }
    }
}
