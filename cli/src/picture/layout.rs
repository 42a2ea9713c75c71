//! Where each box stands.

use std::f64::consts::TAU;

use madrigal::topology::natural_order;
use unicode_width::UnicodeWidthStr;

use super::Unit;
use super::levels::{Group, tiers};

/// The most boxes in one row. A fabric with more is drawn in blocks.
const LONGEST_ROW: usize = 40;
/// The fewest columns that a level of blocks has in all.
const BLOCK_COLUMNS: usize = 16;
const NARROWEST: f64 = 720.0;
/// Of a character in a label, which is in a font of fixed width.
const CHARACTER: f64 = 7.25;
const CELL_GAP: f64 = 5.0;
const BLOCK_PADDING: f64 = 6.0;

/// It prints as the attributes of an SVG element.
#[derive(Clone, Copy, Debug, Default, derive_more::Display)]
#[display(r#"x="{x:.0}" y="{y:.0}" width="{width:.0}" height="{height:.0}""#)]
pub struct Rect {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

impl Rect {
    pub fn centre(self) -> (f64, f64) {
        (self.x + self.width / 2.0, self.y + self.height / 2.0)
    }

    pub fn bottom(self) -> f64 {
        self.y + self.height
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// A row for each level, and a line for each pair of switches.
    Rows,
    /// A block for each group, and a line for each pair of blocks.
    Blocks,
    /// For a mesh or a dragonfly: the switches by name, with a line for each pair.
    Ring,
}

pub struct Layout {
    pub style: Style,
    /// By unit.
    pub cells: Vec<Rect>,
    /// By unit: its place in `blocks`. In rows and rings each unit is a block of its own.
    pub block_of: Vec<usize>,
    pub blocks: Vec<Rect>,
    /// The units of each level, the leaves first.
    pub levels: Vec<Vec<usize>>,
    pub width: f64,
    pub height: f64,
}

/// A group as a grid of cells.
struct Block {
    units: Group,
    columns: usize,
    rect: Rect,
}

impl Layout {
    pub fn new(units: &[Unit]) -> Layout {
        let tree = tiers(units);
        let is_mesh = tree.is_none();
        let tiers = tree.unwrap_or_else(|| {
            let mut all: Group = (0..units.len()).collect();
            all.sort_by_cached_key(|&unit| natural_order(&units[unit].label));
            vec![vec![all]]
        });
        let levels: Vec<Vec<usize>> = tiers.iter().map(|groups| groups.concat()).collect();
        let style = match levels.iter().map(Vec::len).max() {
            _ if is_mesh => Style::Ring,
            Some(longest) if longest > LONGEST_ROW => Style::Blocks,
            _ => Style::Rows,
        };
        let mut layout = Layout {
            style,
            cells: units.iter().map(|unit| cell(unit, style)).collect(),
            block_of: vec![0; units.len()],
            blocks: Vec::new(),
            levels,
            width: 0.0,
            height: 0.0,
        };
        let alone = |level: &Vec<usize>| level.iter().map(|&unit| vec![unit]).collect();
        match style {
            Style::Ring => layout.place_ring(),
            Style::Blocks => layout.place_tiers(units, tiers),
            Style::Rows => layout.place_tiers(units, layout.levels.iter().map(alone).collect()),
        }
        layout
    }

    fn place_ring(&mut self) {
        let widest = self.cells.iter().map(|cell| cell.width).fold(0.0, f64::max);
        let radius = (self.cells.len() as f64 * (widest + 20.0) / TAU).max(NARROWEST / 3.0);
        self.width = 2.0 * radius + widest;
        self.height = 1.3 * radius + self.cells[0].height;
        for (place, &unit) in self.levels[0].iter().enumerate() {
            let (sine, cosine) = (TAU * place as f64 / self.levels[0].len() as f64).sin_cos();
            let cell = &mut self.cells[unit];
            cell.x = radius * (1.0 + sine) + (widest - cell.width) / 2.0;
            cell.y = 0.65 * radius * (1.0 - cosine);
        }
        self.block_of = (0..self.cells.len()).collect();
        self.blocks = self.cells.clone();
    }

    fn place_tiers(&mut self, units: &[Unit], tiers: Vec<Vec<Group>>) {
        let columns = tiers.iter().map(Vec::len).fold(BLOCK_COLUMNS, usize::max);
        let mut tiers = Vec::from_iter(tiers.into_iter().map(|it| self.shape(it, columns)));
        let packed = |tier: &Vec<Block>| tier.iter().map(|it| it.rect.width + 2.0 * CELL_GAP).sum();
        self.width = tiers.iter().map(packed).fold(NARROWEST, f64::max);
        let gap = (self.width / (1.0 + 2.5 * tiers.len() as f64)).max(130.0);

        let mut top = 0.0;
        for tier in tiers.iter_mut().rev() {
            tier.iter_mut().for_each(|block| block.rect.y = top);
            let bottoms = tier.iter().map(|block| block.rect.bottom());
            self.height = bottoms.fold(top, f64::max);
            top = self.height + gap;
        }
        let mut is_placed = vec![false; units.len()];
        for tier in &mut tiers {
            let ideal = |block| self.middle_below(units, block, &is_placed);
            let ideals: Vec<_> = tier.iter().map(ideal).collect();
            spread(tier, &ideals, self.width);
            for block in tier {
                self.fill(block);
                block.units.iter().for_each(|&unit| is_placed[unit] = true);
            }
        }
    }

    fn padding(&self) -> f64 {
        match self.style {
            Style::Blocks => BLOCK_PADDING,
            Style::Rows | Style::Ring => 0.0,
        }
    }

    /// Makes grids of a level's groups that have about `columns` in all.
    fn shape(&mut self, groups: Vec<Group>, columns: usize) -> Vec<Block> {
        let count: usize = groups.iter().map(Vec::len).sum();
        let most_rows = (1.5 * count as f64 / columns as f64).ceil() as usize;
        let block = |units: Group| {
            let widths = units.iter().map(|&unit| self.cells[unit].width);
            let width = widths.fold(0.0, f64::max);
            for &unit in &units {
                self.cells[unit].width = width;
            }
            let columns = units.len().div_ceil(most_rows);
            let span = |count: usize, size: f64| {
                count as f64 * (size + CELL_GAP) - CELL_GAP + 2.0 * self.padding()
            };
            let height = span(units.len().div_ceil(columns), self.cells[units[0]].height);
            let rect = Rect {
                width: span(columns, width),
                height,
                ..Rect::default()
            };
            Block {
                units,
                columns,
                rect,
            }
        };
        groups.into_iter().map(block).collect()
    }

    /// The middle of the placed units that `block` has cables to.
    fn middle_below(&self, units: &[Unit], block: &Block, is_placed: &[bool]) -> Option<f64> {
        let below = block.units.iter().flat_map(|&it| units[it].neighbours());
        let below = below.filter(|&unit| is_placed[unit]);
        let below = below.map(|unit| self.cells[unit].centre().0);
        let (sum, count) = below.fold((0.0, 0.0), |(sum, count), x| (sum + x, count + 1.0));
        (count > 0.0).then(|| sum / count)
    }

    fn fill(&mut self, block: &Block) {
        let padding = self.padding();
        for (place, &unit) in block.units.iter().enumerate() {
            let cell = &mut self.cells[unit];
            let (row, column) = (place / block.columns, place % block.columns);
            cell.x = block.rect.x + padding + column as f64 * (cell.width + CELL_GAP);
            cell.y = block.rect.y + padding + row as f64 * (cell.height + CELL_GAP);
            self.block_of[unit] = self.blocks.len();
        }
        self.blocks.push(block.rect);
    }
}

fn cell(unit: &Unit, style: Style) -> Rect {
    let label = unit.label.width() as f64 * CHARACTER;
    // The caption is in a smaller font.
    let caption = unit.caption().width() as f64 * CHARACTER * 0.72;
    let (width, height) = match style {
        Style::Blocks => (label.max(44.0), 27.0),
        _ => (label.max(caption), 46.0),
    };
    Rect {
        width: (width + 14.0).round(),
        height,
        ..Rect::default()
    }
}

/// Puts the blocks in their order, each as near to its ideal centre as generous gaps allow.
fn spread(tier: &mut [Block], ideals: &[Option<f64>], width: f64) {
    let taken: f64 = tier.iter().map(|block| block.rect.width).sum();
    let has_ideals = ideals.iter().any(Option::is_some);
    let share = if has_ideals { 0.85 } else { 1.0 };
    let gap = ((share * width - taken) / tier.len() as f64).max(2.0 * CELL_GAP);
    let mut next = gap / 2.0;
    // Runs of blocks that shift as one: the sum of their ideal shifts, and their number.
    let mut runs: Vec<(f64, usize)> = Vec::new();
    for (block, ideal) in tier.iter_mut().zip(ideals) {
        block.rect.x = next;
        next += block.rect.width + gap;
        let mut run = (ideal.map_or(0.0, |x| x - block.rect.centre().0), 1);
        while let Some(before) = runs.pop_if(|it| it.0 / it.1 as f64 > run.0 / run.1 as f64) {
            run = (run.0 + before.0, run.1 + before.1);
        }
        runs.push(run);
    }
    let room = (width + gap / 2.0 - next).max(0.0);
    let each_shift = |(sum, count)| std::iter::repeat_n(sum / count as f64, count);
    let shifts = runs.into_iter().flat_map(each_shift);
    for (block, shift) in tier.iter_mut().zip(shifts) {
        block.rect.x = (block.rect.x + shift.clamp(0.0, room)).round();
    }
}
