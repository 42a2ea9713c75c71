//! What is on show, and what the keys do to it.

use std::sync::Arc;
use std::time::Duration;

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::links::{Cable, Health, Key, Order, Pair};
use super::names;
use madrigal::monitor::Frame;

pub enum Reaction {
    Draw,
    Repaint,
    Suspend,
    Quit,
}

#[derive(Default)]
pub struct View {
    pub frame: Option<Arc<Frame>>,
    /// Its cables, which change only with its list of ports.
    pub pairs: Vec<Pair>,
    /// The links of the whole fabric by [`Health`], whatever the filter.
    pub totals: [usize; Health::Good as usize + 1],
    pub rows: Vec<Key>,
    pub order: Order,
    pub filter: String,
    pub is_typing: bool,
    /// While there is one the rows keep their places, so that none slips from under it.
    pub cursor: Option<usize>,
    /// The link whose details are shown.
    pub opened: Option<Key>,
    /// The first row on the screen, and how many fit.
    pub top: usize,
    pub height: usize,
    /// What a column of ends would like.
    pub end_width: u16,
    pub interval: Duration,
    pub has_colour: bool,
}

impl View {
    pub fn show(&mut self, frame: Arc<Frame>) -> Reaction {
        if (self.frame.as_ref()).is_none_or(|old| !Arc::ptr_eq(&old.ports, &frame.ports)) {
            self.end_width = names::end_width(&frame.ports);
            self.pairs = Pair::all(&frame.ports).collect();
        }
        self.frame = Some(frame);
        self.arrange();
        Reaction::Draw
    }

    fn arrange(&mut self) {
        let Some(frame) = &self.frame else { return };
        self.totals.fill(0);
        for pair in &self.pairs {
            self.totals[pair.cable(frame).health() as usize] += 1;
        }
        if self.cursor.is_none() {
            let words = self.filter.to_lowercase();
            let mut shown = self.pairs.clone();
            shown.retain(|pair| pair.cable(frame).matches(&words));
            self.order.sort(frame, &mut shown);
            self.rows.clear();
            self.rows
                .extend(shown.iter().map(|it| it.cable(frame).key()));
            self.top = 0;
        }
    }

    fn start_over(&mut self) {
        (self.cursor, self.opened) = (None, None);
        self.arrange();
    }

    pub fn press(&mut self, key: KeyEvent) -> Reaction {
        let has_control = key.modifiers.contains(KeyModifiers::CONTROL);
        match key.code {
            KeyCode::Char('c') if has_control => return Reaction::Quit,
            KeyCode::Char('z') if has_control => return Reaction::Suspend,
            KeyCode::Char('l') if has_control => return Reaction::Repaint,
            KeyCode::Char('h') if has_control && self.is_typing => self.edit(KeyCode::Backspace),
            _ if has_control => {}
            code if self.is_typing => self.edit(code),
            KeyCode::Char('q') => return Reaction::Quit,
            code if self.opened.is_some() => self.press_in_details(code),
            code => self.press_in_list(code),
        }
        Reaction::Draw
    }

    fn edit(&mut self, code: KeyCode) {
        match code {
            KeyCode::Char(character) if !character.is_control() => self.filter.push(character),
            KeyCode::Backspace => _ = self.filter.pop(),
            KeyCode::Enter => self.is_typing = false,
            KeyCode::Esc => (self.is_typing, self.filter) = (false, String::new()),
            _ => return,
        }
        self.start_over();
    }

    fn press_in_list(&mut self, code: KeyCode) {
        match code {
            KeyCode::Char('s') => self.order = self.order.next(),
            KeyCode::Char('/') => self.is_typing = true,
            KeyCode::Esc if self.cursor.is_none() => self.filter.clear(),
            KeyCode::Esc => {}
            KeyCode::Enter => {
                self.opened = self.rows.get(self.cursor.unwrap_or(0)).copied();
                return;
            }
            code => return self.move_cursor(code),
        }
        self.start_over();
    }

    fn move_cursor(&mut self, code: KeyCode) {
        let now = self.cursor.unwrap_or(0);
        let wish = match code {
            KeyCode::Down | KeyCode::Char('j') => self.cursor.map_or(0, |row| row + 1),
            KeyCode::Up | KeyCode::Char('k') => now.saturating_sub(1),
            KeyCode::PageDown => now + self.height,
            KeyCode::PageUp => now.saturating_sub(self.height),
            KeyCode::Home => 0,
            KeyCode::End => usize::MAX,
            _ => return,
        };
        self.cursor = self.rows.len().checked_sub(1).map(|last| wish.min(last));
    }

    fn press_in_details(&mut self, code: KeyCode) {
        let port = self.opened_cable().map(|cable| cable.port);
        let end = match code {
            KeyCode::Char('1') => port.map(|port| &port.end),
            KeyCode::Char('2') => port.and_then(|port| port.peer.as_ref()),
            KeyCode::Esc | KeyCode::Enter => return self.opened = None,
            _ => None,
        };
        if let Some(guid) = end.map(|end| end.guid) {
            self.filter = guid.to_string();
            self.start_over();
        }
    }

    pub fn opened_cable(&self) -> Option<Cable<'_>> {
        Cable::find(self.frame.as_ref()?, self.opened?)
    }

    /// Makes room for `height` rows, with the cursor among them.
    pub fn scroll(&mut self, height: usize) {
        let cursor = self.cursor.unwrap_or(0);
        let lowest = (cursor + 1).saturating_sub(height.max(1));
        (self.top, self.height) = (self.top.clamp(lowest, cursor), height);
    }
}
