//! Plays a scenario.

use std::collections::VecDeque;
use std::time::Duration;

use madrigal_probes::Scope;
use madrigal_topology::{LoadError, NodeId};

use super::Fabric;
use super::events::Event;
use crate::command::{Command, NodeCommand};
use crate::{ControlError, Scenario};

/// A step whose names have been looked up, so that it cannot fail when its time comes.
enum Action {
    OnFabric(Command),
    OnNode(NodeId, NodeCommand),
}

/// The steps still to come.
#[derive(Default)]
pub(super) struct Script(VecDeque<(Duration, Action)>);

impl Fabric {
    /// Checks every step against the fabric as it starts, and carries out those of time 0.
    pub fn play(&mut self, scenario: Scenario) -> Result<(), LoadError> {
        for step in scenario.steps {
            let action = (self.prepare(step.command))
                .map_err(|error| LoadError::new(&scenario.file, step.line, error.to_string()))?;
            self.script.0.push_back((step.time, action));
        }
        self.run_script();
        Ok(())
    }

    fn prepare(&self, command: Command) -> Result<Action, ControlError> {
        let Command::Node(name, mut command) = command else {
            return Ok(Action::OnFabric(command));
        };
        let node = self.subnet.node(self.subnet.find(&name)?);
        match &mut command {
            NodeCommand::LinkDown(number)
            | NodeCommand::LinkUp(number)
            | NodeCommand::SetRate(number, _)
            | NodeCommand::SetState(number, _) => _ = self.subnet.find_cable(node, *number)?,
            NodeCommand::SetFact(_, fact, _) if fact.scope() == Scope::Node => {}
            NodeCommand::SetFact(number, ..) | NodeCommand::SetLid(number, _) => {
                self.subnet.find_port(node, *number)?;
            }
            // A LID may be another port's by then.
            NodeCommand::Redirect(target) => {
                *target = self
                    .subnet
                    .topology()
                    .port(self.subnet.find(target)?)
                    .guid()
                    .to_string();
            }
            _ => {}
        }
        Ok(Action::OnNode(node, command))
    }

    /// Carries out the steps that are due, with no datagram in between.
    pub(super) fn run_script(&mut self) {
        let now = self.now;
        while let Some((_, action)) = self.script.0.pop_front_if(|(time, _)| *time <= now) {
            let done = match action {
                Action::OnFabric(command) => self.execute(&command),
                Action::OnNode(node, command) => self.execute_at(node, &command),
            };
            match done {
                Ok(evicted) => self.evicted.extend(evicted),
                Err(error) => tracing::warn!("a step of the scenario failed: {error}"),
            }
        }
        if let Some(&(time, _)) = self.script.0.front() {
            self.events.push(time, None, Event::Script);
        }
    }
}
