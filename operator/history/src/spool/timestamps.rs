//! Removes the time that the kubelet puts before each line of a log, and skips the lines that have been read before.

use jiff::Timestamp;

/// No time in RFC 3339 is longer.
const LONGEST_TIME: usize = 40;

pub struct Timestamps {
    /// The time of the latest whole line.
    pub position: Option<Timestamp>,
    /// The kubelet resumes a log only at a whole second, so lines up to this time come a second time.
    resumed_at: Option<Timestamp>,
    state: State,
}

enum State {
    InTime(Vec<u8>),
    /// In the text of a line, which has no time if it is skipped.
    InText(Option<Timestamp>),
}

impl Timestamps {
    pub fn resume(position: Option<Timestamp>) -> Self {
        Self { position, resumed_at: position, state: State::InTime(Vec::new()) }
    }

    /// Adds the new text in `chunk` to `text`. A chunk may end anywhere, and a line may have any length.
    pub fn feed(&mut self, chunk: &[u8], text: &mut Vec<u8>) {
        for mut part in chunk.split_inclusive(|byte| *byte == b'\n') {
            let ends_line = part.ends_with(b"\n");
            if let State::InTime(start) = &mut self.state {
                let space = part.iter().position(|byte| *byte == b' ');
                start.extend(part[..space.unwrap_or(part.len())].iter().take(LONGEST_TIME - start.len()));
                if let Some(space) = space {
                    // A line with no time is the kubelet's own complaint that the container is gone.
                    let time = str::from_utf8(start).ok().and_then(|time| time.parse().ok());
                    (self.state, part) = (State::InText(time.filter(|_| time > self.resumed_at)), &part[space + 1..]);
                }
            }
            if let State::InText(time @ Some(_)) = self.state {
                text.extend(part);
                self.position = self.position.max(time.filter(|_| ends_line));
            }
            if ends_line {
                self.state = State::InTime(Vec::new());
            }
        }
    }

    /// Ends a last line that has no newline.
    pub fn finish(&mut self, text: &mut Vec<u8>) {
        self.feed(b"\n", text);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_that_comes_in_any_chunks_and_is_resumed_has_each_line_once() {
        let lines: [&[u8]; 5] = [b"first line", b"", b" \xff 2026-01-01T00:00:00Z", &[b'x'; 500], b"last"];
        let stamped = |(index, line)| [format!("2026-01-01T00:00:00.{index}00000001Z ").as_bytes(), line].concat();
        let stream: Vec<_> = lines.into_iter().enumerate().map(stamped).collect();
        for seed in 0..100 {
            let (mut random, mut text, mut position) = (fastrand::Rng::with_seed(seed), Vec::new(), None);
            let gone = b"unable to retrieve container logs".to_vec();
            for bytes in [stream[..random.usize(..=5)].join(&b'\n'), stream.join(&b'\n'), gone] {
                let mut timestamps = Timestamps::resume(position);
                bytes.chunks(random.usize(1..100)).for_each(|chunk| timestamps.feed(chunk, &mut text));
                timestamps.finish(&mut text);
                position = timestamps.position;
            }
            assert_eq!(text, [lines.join(&b'\n'), b"\n".into()].concat(), "seed {seed}");
        }
    }
}
