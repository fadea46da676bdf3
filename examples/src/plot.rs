//! A small line plot, written as SVG.

use std::fmt;
use std::path::Path;

const WIDTH: f64 = 860.0;
const HEIGHT: f64 = 480.0;
// The edges of the plotting area; the legend stands to its right.
const LEFT: f64 = 80.0;
const RIGHT: f64 = 640.0;
const TOP: f64 = 50.0;
const BOTTOM: f64 = 420.0;
/// Okabe and Ito's palette, which colour-blind readers can tell apart.
const COLOURS: [&str; 7] =
    ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"];
/// Longer lines are drawn without a dot on each point.
const MOST_DOTS: usize = 40;
/// An axis has about this many steps from tick to tick, or fewer.
const MOST_STEPS: f64 = 8.0;

/// The label and scale of an axis.
pub struct Axis {
    label: String,
    logarithmic: bool,
}

impl Axis {
    /// An axis with evenly spaced values.
    pub fn linear(label: impl Into<String>) -> Self {
        Self { label: label.into(), logarithmic: false }
    }

    /// An axis with evenly spaced powers of ten.
    pub fn log(label: impl Into<String>) -> Self {
        Self { label: label.into(), logarithmic: true }
    }

    fn transform(&self, value: f64) -> f64 {
        if self.logarithmic { value.log10() } else { value }
    }

    /// Round numbers that enclose the transformed `values`: at least two, ascending.
    fn ticks(&self, values: impl Iterator<Item = f64>) -> Vec<f64> {
        let range = values.map(|v| (v, v)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let (low, high) = range.unwrap_or((0.0, 1.0));
        let span = if high > low { high - low } else { low.abs().max(1.0) };
        let rough = span / MOST_STEPS;
        let step = if self.logarithmic {
            rough.ceil()
        } else {
            let power = 10f64.powf(rough.log10().floor());
            power * [1.0, 2.0, 5.0].into_iter().find(|m| m * power >= rough).unwrap_or(10.0)
        };
        let first = (low / step).floor() as i64;
        let last = ((high / step).ceil() as i64).max(first + 1);
        (first..=last).map(|i| i as f64 * step).collect()
    }

    fn tick_text(&self, tick: f64, ticks: &[f64]) -> String {
        match (self.logarithmic, tick as i32) {
            (true, power @ -2..=3) => 10f64.powi(power).to_string(),
            (true, power) => format!("1e{power}"),
            (false, _) => {
                // The small term keeps rounding errors in the step from adding a decimal.
                let step = ticks[1] - ticks[0];
                let decimals = (-step.log10() - 1e-9).ceil().max(0.0) as usize;
                format!("{tick:.decimals$}")
            }
        }
    }
}

/// Named lines on shared axes. Its `Display` form is the SVG document.
pub struct Plot {
    title: String,
    x: Axis,
    y: Axis,
    lines: Vec<(String, Vec<(f64, f64)>)>,
}

impl Plot {
    /// An empty plot.
    pub fn new(title: impl Into<String>, x: Axis, y: Axis) -> Self {
        Self { title: title.into(), x, y, lines: Vec::new() }
    }

    /// Adds a line. Points that the axes cannot show, such as 0 on a log axis, are left out.
    pub fn line(&mut self, name: impl Into<String>, points: impl IntoIterator<Item = (f64, f64)>) {
        let points = points
            .into_iter()
            .map(|(x, y)| (self.x.transform(x), self.y.transform(y)))
            .filter(|(x, y)| x.is_finite() && y.is_finite());
        self.lines.push((name.into(), points.collect()));
    }

    /// Writes the SVG file.
    pub fn save(&self, path: impl AsRef<Path>) -> std::io::Result<()> {
        std::fs::write(path, self.to_string())
    }
}

impl fmt::Display for Plot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let points = || self.lines.iter().flat_map(|(_, points)| points);
        let x_ticks = self.x.ticks(points().map(|point| point.0));
        let y_ticks = self.y.ticks(points().map(|point| point.1));
        let column = |x| LEFT + (RIGHT - LEFT) * fraction(x, &x_ticks);
        let row = |y| BOTTOM - (BOTTOM - TOP) * fraction(y, &y_ticks);

        write!(f, "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {WIDTH} {HEIGHT}'")?;
        writeln!(f, " font-family='sans-serif' font-size='13'>")?;
        writeln!(f, "<rect width='100%' height='100%' fill='white'/>")?;
        text(f, (WIDTH / 2.0, 28.0), "text-anchor='middle' font-size='16'", &self.title)?;
        text(f, ((LEFT + RIGHT) / 2.0, BOTTOM + 44.0), "text-anchor='middle'", &self.x.label)?;
        let turned = "text-anchor='middle' transform='rotate(-90)'";
        text(f, (-(TOP + BOTTOM) / 2.0, 20.0), turned, &self.y.label)?;
        for &tick in &x_ticks {
            let x = column(tick);
            polyline(f, [(x, TOP), (x, BOTTOM)], "#ddd", 1)?;
            text(f, (x, BOTTOM + 20.0), "text-anchor='middle'", &self.x.tick_text(tick, &x_ticks))?;
        }
        for &tick in &y_ticks {
            let y = row(tick);
            polyline(f, [(LEFT, y), (RIGHT, y)], "#ddd", 1)?;
            text(f, (LEFT - 8.0, y + 4.0), "text-anchor='end'", &self.y.tick_text(tick, &y_ticks))?;
        }
        for (i, (name, points)) in self.lines.iter().enumerate() {
            let colour = COLOURS[i % COLOURS.len()];
            let placed = points.iter().map(|&(x, y)| (column(x), row(y)));
            polyline(f, placed.clone(), colour, 2)?;
            if points.len() <= MOST_DOTS {
                for (x, y) in placed {
                    writeln!(f, "<circle cx='{x:.1}' cy='{y:.1}' r='3' fill='{colour}'/>")?;
                }
            }
            let y = TOP + 10.0 + 22.0 * i as f64;
            polyline(f, [(RIGHT + 16.0, y), (RIGHT + 40.0, y)], colour, 2)?;
            text(f, (RIGHT + 46.0, y + 4.0), "text-anchor='start'", name)?;
        }
        writeln!(f, "</svg>")
    }
}

/// How far `value` lies from the first tick towards the last.
fn fraction(value: f64, ticks: &[f64]) -> f64 {
    (value - ticks[0]) / (ticks[ticks.len() - 1] - ticks[0])
}

fn text(f: &mut fmt::Formatter<'_>, (x, y): (f64, f64), style: &str, text: &str) -> fmt::Result {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    writeln!(f, "<text x='{x:.1}' y='{y:.1}' {style}>{text}</text>")
}

fn polyline(
    f: &mut fmt::Formatter<'_>,
    points: impl IntoIterator<Item = (f64, f64)>,
    colour: &str,
    width: u32,
) -> fmt::Result {
    write!(f, "<polyline fill='none' stroke='{colour}' stroke-width='{width}' points='")?;
    points.into_iter().try_for_each(|(x, y)| write!(f, "{x:.1},{y:.1} "))?;
    writeln!(f, "'/>")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_enclose_the_data() {
        assert_eq!(
            Axis::linear("").ticks([3.0, 27.0].into_iter()),
            [0.0, 5.0, 10.0, 15.0, 20.0, 25.0, 30.0]
        );
        assert_eq!(Axis::log("").ticks([-2.5, 0.3].into_iter()), [-3.0, -2.0, -1.0, 0.0, 1.0]);
    }

    #[test]
    fn points_off_the_axes_are_left_out_and_text_is_escaped() {
        let mut plot = Plot::new("a < b", Axis::linear("x"), Axis::log("y"));
        plot.line("one", [(0.0, 0.0), (1.0, 10.0), (f64::NAN, 1.0)]);
        plot.line("none", []);
        let svg = plot.to_string();
        assert_eq!(svg.matches("<circle").count(), 1);
        assert!(svg.contains("a &lt; b"));
        assert!(!svg.contains("NaN"));
        assert!(!svg.contains("inf"));
    }
}
