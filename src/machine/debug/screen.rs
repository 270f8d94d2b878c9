//! The debugger's full-screen view.

use super::session::{HELP, Session};
use mycc_machine::isa::{Register, disassemble};
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use ratatui::crossterm::{execute, terminal};
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::prelude::{CrosstermBackend, Frame, Layout, Line, Rect, Stylize, Terminal, Text};
use ratatui::widgets::{Block, Paragraph};
use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::time::Duration;

const KEYS: &str =
    "s step  n next  i instruction  f finish  c continue  (capitals go back)  b break  : command  ? help  q quit";

struct Screen {
    session: Session,
    /// What the program has written.
    output: File,
    sources: HashMap<PathBuf, Vec<String>>,
    /// The command being typed.
    typing: Option<String>,
    answer: String,
}

/// Runs on `terminal` until the user quits.
pub fn run(session: Session, mut terminal: File, output: File) -> io::Result<()> {
    let mut screen = Screen { answer: session.whereabouts(), session, output, sources: HashMap::new(), typing: None };
    terminal::enable_raw_mode()?;
    let result = execute!(terminal, terminal::EnterAlternateScreen).and_then(|()| {
        let mut terminal = Terminal::new(CrosstermBackend::new(io::BufWriter::new(&terminal)))?;
        loop {
            terminal.draw(|frame| screen.draw(frame))?;
            if matches!(event::read()?, Event::Key(key) if !screen.press(key)) {
                return Ok(());
            }
        }
    });
    result.and(execute!(terminal, terminal::LeaveAlternateScreen)).and(terminal::disable_raw_mode())
}

fn is_interrupt(key: KeyEvent) -> bool {
    key.code == KeyCode::Char('c') && key.modifiers.contains(KeyModifiers::CONTROL)
}

impl Screen {
    /// Returns whether to go on.
    fn press(&mut self, key: KeyEvent) -> bool {
        let mut command = None;
        match (&mut self.typing, key.code) {
            (typing, _) if is_interrupt(key) => return typing.take().is_some(),
            (Some(_), KeyCode::Enter) => command = self.typing.take(),
            (Some(_), KeyCode::Esc) => self.typing = None,
            (Some(text), KeyCode::Backspace) => _ = text.pop(),
            (Some(text), KeyCode::Char(character)) => text.push(character),
            (None, KeyCode::Char('q')) => return false,
            (None, KeyCode::Char(':')) => self.typing = Some(String::new()),
            (None, KeyCode::Char('b')) => self.typing = Some("break ".into()),
            (None, KeyCode::Char('?')) => self.answer = HELP.into(),
            (None, KeyCode::Char(letter @ ('s' | 'n' | 'i' | 'f' | 'c'))) => command = Some(letter.into()),
            (None, KeyCode::Char(letter @ ('S' | 'N' | 'I' | 'F' | 'C'))) => {
                command = Some(format!("back {}", letter.to_lowercase()))
            }
            _ => {}
        }
        let Some(command) = command else { return true };
        let mut interrupted = || {
            event::poll(Duration::ZERO).unwrap_or(true)
                && matches!(event::read(), Ok(Event::Key(key)) if is_interrupt(key))
        };
        self.answer = self.session.execute(&command, &mut interrupted).unwrap_or_else(|problem| problem);
        command.trim() != "quit"
    }

    fn draw(&mut self, frame: &mut Frame) {
        let answer_height = self.answer.lines().count().clamp(1, 16) as u16;
        let [top, middle, bottom, answer, prompt] =
            Layout::vertical([Fill(3), Length(7), Fill(1), Length(answer_height), Length(1)]).areas(frame.area());
        let [source, code, registers] =
            Layout::horizontal([Fill(3), Fill(2), Length(45.min(top.width / 3))]).areas(top);
        let [cycle, frames] = Layout::horizontal([Fill(1), Fill(1)]).areas(middle);
        let [regions, memory, output] = Layout::horizontal([Fill(3), Fill(3), Fill(2)]).areas(bottom);
        let height = |area: Rect| usize::from(area.height.saturating_sub(2));
        let (title, text) = self.source(height(source));
        let session = &self.session;
        let (examined, size) = session.examined.unwrap_or((session.process.cpu.registers()[Register::SP], 256));
        let mapped = session.process.memory.regions().map(|region| {
            format!("{:09x} > {:06x} {} {}\n", region.range.start, region.physical, region.access, region.name)
        });
        for (area, title, text) in [
            (source, title.as_str(), text),
            (code, "Instructions", self.instructions(height(code))),
            (registers, "Registers", session.registers(0..64, usize::from(registers.width) / 22).into()),
            (cycle, "Instruction cycle", session.cycle().into()),
            (frames, "Stack frames", session.frames().into()),
            (regions, "Regions: virtual > physical", mapped.collect::<String>().into()),
            (memory, if session.examined.is_some() { "Memory" } else { "Stack" }, session.dump(examined, size).into()),
            (output, "Output", self.recent_output(height(output))),
        ] {
            frame.render_widget(Paragraph::new(text).block(Block::bordered().title(title)), area);
        }
        frame.render_widget(Text::from(self.answer.as_str()).bold(), answer);
        let prompt_text = self.typing.as_ref().map_or_else(|| KEYS.into(), |text| format!(":{text}"));
        frame.render_widget(Line::from(prompt_text).reversed(), prompt);
    }

    /// The innermost source line, in the middle of those around it.
    fn source(&mut self, height: usize) -> (String, Text<'static>) {
        let Some(line) = self.session.process.backtrace().into_iter().find_map(|frame| frame.line) else {
            return ("Source".into(), "No source line is known here.".into());
        };
        let lines = self.sources.entry(line.file.path.clone()).or_insert_with_key(|path| {
            String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).lines().map(printable).collect()
        });
        let sites = self.session.breakpoints.iter().flatten();
        let marked: Vec<_> = sites.filter_map(|&site| self.session.process.symbols.line_at(site)).collect();
        let shown = lines.iter().zip(1..).skip((line.number as usize).saturating_sub(height / 2 + 1)).take(height);
        let text = shown.map(|(text, number)| {
            let has_breakpoint = marked.iter().any(|mark| mark.number == number && mark.file == line.file);
            highlight_if(number == line.number, format!("{}{number:>4} {text}", if has_breakpoint { '*' } else { ' ' }))
        });
        (line.file.name.display().to_string(), text.collect())
    }

    fn instructions(&self, height: usize) -> Text<'static> {
        let process = &self.session.process;
        let pc = process.cpu.registers().pc;
        // Instructions vary in length, so those before this one are found from the start of the function.
        let offset = process.symbols.function_at(process.site()).map_or(0, |(start, _)| process.site() - start);
        let end = process.memory.region_at(pc).map_or(pc, |region| region.range.end.min(pc + 4 * height as u64));
        let start = pc.saturating_sub(offset);
        let all: Vec<_> = disassemble(process.memory.bytes(start, end - start).unwrap_or_default(), start).collect();
        let first = all.partition_point(|&(address, _)| address < pc).saturating_sub(height / 3);
        all[first..]
            .iter()
            .map(|(address, text)| highlight_if(*address == pc, format!("{address:x}  {text}")))
            .collect()
    }

    fn recent_output(&self, height: usize) -> Text<'static> {
        let mut bytes = [0; 8192];
        let start = self.output.metadata().map_or(0, |metadata| metadata.len().saturating_sub(bytes.len() as u64));
        let length = self.output.read_at(&mut bytes, start).unwrap_or(0);
        let lines: Vec<_> = String::from_utf8_lossy(&bytes[..length]).lines().map(printable).collect();
        lines[lines.len().saturating_sub(height)..].iter().cloned().collect()
    }
}

/// A program's text and output must not be able to steer the terminal.
fn printable(text: &str) -> String {
    text.replace('\t', "    ").replace(char::is_control, "?")
}

fn highlight_if(is_current: bool, text: String) -> Line<'static> {
    if is_current { Line::from(text).reversed() } else { text.into() }
}
