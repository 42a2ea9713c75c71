//! Carries out commands.

use madrigal_gsi::Agent;
use madrigal_probes::probes::{fans, link};
use madrigal_probes::{Fact, Scope, Value};
use madrigal_topology::NodeId;
use madrigal_wire::Class;

use super::faults::{FabricFaults, NodeFaults};
use super::{ClientId, Fabric};
use crate::ControlError;
use crate::command::{Command, KeyKind, NodeCommand};

impl Fabric {
    /// Puts an agent on a node, ahead of the built-in ones.
    pub fn add_agent(
        &mut self,
        node: &str,
        class: Class,
        agent: Box<dyn Agent>,
    ) -> Result<(), ControlError> {
        if class.is_subnet_management() {
            return Err(ControlError::Usage(
                "a node's subnet-management agent cannot be replaced".into(),
            ));
        }
        let node = self.subnet.node(self.subnet.find(node)?);
        self.agents_mut(node).add_agent(class, agent);
        Ok(())
    }

    /// Carries out `command`, and names the clients that have lost their device by it.
    pub fn execute(&mut self, command: &Command) -> Result<Vec<ClientId>, ControlError> {
        match *command {
            Command::Loss(chance) => self.faults.change(|all| all.loss = chance),
            Command::Duplication(chance) => self.faults.change(|all| all.duplication = chance),
            Command::Reordering(chance, span) => {
                self.faults.change(|all| all.reordering = (chance, span))
            }
            Command::Delay(span) => self.faults.change(|all| all.delay = span),
            Command::Busy(chance) => self.faults.change(|all| all.busy = chance),
            Command::Processor(processor) => {
                self.faults.change(|all| all.processor = processor);
                // What was queued at the old pace must not count against the new depth.
                for agents in self.agents.iter_mut() {
                    agents.idle_at = self.now;
                }
            }
            Command::Seed(seed) => self.faults.random.seed(seed),
            Command::Traffic(load) => self.set_traffic(load),
            Command::Node(ref name, ref command) => {
                return self.execute_at(self.subnet.node(self.subnet.find(name)?), command);
            }
            Command::Heal => self.heal(),
            Command::Statistics => {}
        }
        self.settle();
        Ok(Vec::new())
    }

    /// Like [`execute`](Self::execute), on a node that has been looked up.
    pub(super) fn execute_at(
        &mut self,
        node: NodeId,
        command: &NodeCommand,
    ) -> Result<Vec<ClientId>, ControlError> {
        // What has flowed so far is counted before a counter is set, and at the links' old rates.
        self.count_traffic_of(node);
        self.execute_on(node, command)?;
        self.count_traffic_of(node);
        self.settle();
        Ok(match command {
            NodeCommand::Remove => self.clients_on(node),
            _ => Vec::new(),
        })
    }

    fn execute_on(&mut self, node: NodeId, command: &NodeCommand) -> Result<(), ControlError> {
        let cable = |number| self.subnet.find_cable(node, number);
        match *command {
            NodeCommand::LinkDown(number) | NodeCommand::LinkUp(number) => {
                let is_down = matches!(command, NodeCommand::LinkDown(_));
                self.subnet.set_unplugged(cable(number)?, is_down);
            }
            NodeCommand::SetFact(number, fact, ref value) => {
                let port =
                    (fact.scope() == Scope::Port).then(|| self.subnet.find_port(node, number));
                match port.transpose()? {
                    Some(port) if *fact.probe() == link::PROBE => {
                        self.subnet.set_link_fact(port, fact, value)
                    }
                    Some(port) if fact.probe().is_directed => {
                        self.subnet.set_managed_fact(port, fact, value)
                    }
                    _ => self.set_fact(node, number, fact, value),
                }
            }
            NodeCommand::SetRate(number, rate) => self.subnet.set_rate(cable(number)?, rate),
            NodeCommand::SetState(number, state) => {
                self.subnet.set_link_state(cable(number)?, state)
            }
            NodeCommand::SetLid(number, lid) => {
                let port = self.subnet.end_port(self.subnet.find_port(node, number)?);
                self.subnet.force_lid(port, lid);
            }
            NodeCommand::SetRoute(lid, port) => {
                let switch = self.subnet.topology().node(node);
                if !switch.is_switch() {
                    return Err(ControlError::Usage(format!("{switch} is not a switch")));
                }
                self.subnet.set_route(node, lid, port);
            }
            NodeCommand::SetGuid(guid) => self.subnet.claim_guid(node, guid),
            NodeCommand::Withhold(feature) => {
                let lacking = &mut self.agents_mut(node).facts.lacking;
                lacking.extend(Some(feature).filter(|it| !lacking.contains(it)));
            }
            NodeCommand::Silence | NodeCommand::SilenceServices => {
                self.faults.may_silence = true;
                let faults = &mut self.agents_mut(node).faults;
                faults.services_are_silent = true;
                faults.management_is_silent = *command == NodeCommand::Silence;
            }
            NodeCommand::Busy(count) => self.agents_mut(node).faults.busy = count,
            NodeCommand::Redirect(ref target) => {
                self.agents_mut(node).faults.redirects_to = Some(self.subnet.find(target)?)
            }
            NodeCommand::OnlyQp1 => self.agents_mut(node).faults.answers_only_qp1 = true,
            NodeCommand::DenyRaw => self.agents_mut(node).faults.is_unprivileged = true,
            NodeCommand::VirtualFunction => {
                self.faults.note_demands();
                self.agents_mut(node).demands.is_virtual_function = true;
            }
            NodeCommand::SetKey(KeyKind::Management, key) => self.subnet.set_m_key(node, key),
            NodeCommand::SetKey(KeyKind::Vendor, key) => {
                self.agents_mut(node).demands.vendor_key = key;
            }
            NodeCommand::SetKey(KeyKind::Performance, key) => {
                self.agents_mut(node).demands.performance_key = key;
            }
            NodeCommand::SetSl(sl) => {
                self.faults.note_demands();
                self.subnet.set_path_sl(node, sl);
            }
            NodeCommand::Remove => self.subnet.set_removed(node, true),
            NodeCommand::Restore => {
                self.agents_mut(node).faults = NodeFaults::default();
                self.subnet.set_removed(node, false);
            }
        }
        Ok(())
    }

    /// One value for a list sets all its lanes or fans.
    fn set_fact(&mut self, node: NodeId, port: u8, fact: &Fact, value: &Value) {
        /// A switch holds a fan below this to be too slow.
        const SLOWEST_FAN: f64 = 2000.0;
        let node = self.subnet.topology().node(node);
        self.agents
            .get_or_make(node)
            .set_fact(node, port, fact, value.clone());
        let mut value = value.clone();
        if let Value::List(items) = &value
            && let [item] = &items[..]
        {
            let facts = &self.agents.get_or_make(node).facts;
            let length = super::facts::usual(node, port, Some(&facts.of(node, port)))
                .numbers(fact)
                .len();
            value = std::iter::repeat_n(item.clone(), length.max(1)).collect();
        }
        let agents = self.agents.get_or_make(node);
        if *fact == fans::RPM {
            let state = |rpm: &Value| {
                fans::STATE_NAMES
                    .value(fans::TOO_SLOW * u16::from(rpm.as_number() < Some(SLOWEST_FAN)))
            };
            agents.set_fact(
                node,
                port,
                &fans::STATES,
                value.items().iter().map(state).collect(),
            );
        }
        agents.set_fact(node, port, fact, value);
    }

    fn heal(&mut self) {
        self.faults.change(|all| *all = FabricFaults::default());
        for agents in self.agents.iter_mut() {
            agents.faults = NodeFaults::default();
        }
        self.subnet.put_all_back();
    }
}
