//! The kernel agents that a port holds on one of its queue pairs.

#![forbid(unsafe_code)]

use std::sync::Arc;

use madrigal_device::DeviceError;
use madrigal_device::driver::Listen;
use madrigal_wire::{Class, Mad};
use nix::errno::Errno;

use super::abi::{Abi, Registration};
use super::descriptor::Descriptor;
use super::nodes::Node;
use super::wakeup::Wakeup;

/// The kernel's tables end before this class, but for directed routes.
const FIRST_UNSERVED_CLASS: u8 = 0x50;

/// Every kernel serves class versions below this.
const FIRST_DOUBTFUL_VERSION: u8 = 8;

/// An open node, and how it is spoken to.
pub struct File {
    pub descriptor: Arc<dyn Descriptor>,
    pub abi: Abi,
    /// Cleared once it turns out not to take `readv` and `writev`.
    pub is_vectored: bool,
}

impl File {
    /// Registers the first agent of a descriptor, by whichever call that knows.
    fn with_agent(
        descriptor: Arc<dyn Descriptor>,
        request: Registration,
    ) -> nix::Result<(File, u32)> {
        let (abi, id) = match descriptor.register(request) {
            Err(Errno::ENOTTY | Errno::EINVAL) => {
                (Abi::Old, descriptor.register_old(request.into())?)
            }
            id => (Abi::Current, id?),
        };
        Ok((
            File {
                descriptor,
                abi,
                is_vectored: true,
            },
            id,
        ))
    }

    fn register(&self, request: Registration) -> nix::Result<u32> {
        match self.abi {
            Abi::Current => self.descriptor.register(request),
            Abi::Old => self.descriptor.register_old(request.into()),
        }
    }
}

/// An agent that owns some methods of a class.
struct Listener {
    listen: Listen,
    file: usize,
    id: u32,
}

/// One queue pair of a port.
///
/// Senders and listeners are separate agents, so that a change of methods cancels no request.
pub struct Agents {
    pub node: Node,
    /// All sends go through the first. The others hold listeners beyond its 32 agents.
    pub files: Vec<File>,
    classless: u32,
    /// One for each class. More would get round the kernel's limit on what an agent may await.
    senders: Vec<(Class, u32)>,
    listeners: Vec<Listener>,
}

impl Agents {
    /// Opens `node` for queue pair 0 or 1. `None` if its port has no such queue pair.
    pub fn open(node: &Node, qp: u8) -> Result<Option<Agents>, DeviceError> {
        match File::with_agent(node.open()?, Registration::classless(qp)) {
            Ok((file, classless)) => Ok(Some(Agents {
                node: node.clone(),
                files: vec![file],
                classless,
                senders: Vec::new(),
                listeners: Vec::new(),
            })),
            Err(Errno::EPROTONOSUPPORT) => Ok(None),
            // A security policy may reserve subnet management, and allow the rest.
            Err(Errno::EACCES) if qp == 0 => Ok(None),
            Err(errno) => Err(refusal(node, errno)),
        }
    }

    /// The agent that sends `mad`. It is always the same for a class, because the kernel
    /// puts its number in the TID, which must not change within a transaction.
    pub fn sender(&mut self, mad: &Mad) -> u32 {
        let class = mad.class();
        if let Some((_, id)) = self.senders.iter().find(|(known, _)| *known == class) {
            return *id;
        }
        // The kernel would let the classless agent send everything, but a stand-in for the
        // kernel may deliver responses by their class.
        let version = class.current_version();
        let listen = Listen {
            class,
            version,
            oui: mad.oui().unwrap_or(0),
            methods: 0,
            any_version: false,
        };
        let id = self.files[0]
            .register(listen.into())
            .unwrap_or(self.classless);
        self.senders.push((class, id));
        id
    }

    /// Changes the methods that are received for a class. If a new one is taken, nothing changes.
    pub fn listen(&mut self, wanted: Listen, wakeup: &mut Wakeup) -> Result<(), DeviceError> {
        let key = |listen: &Listen| (listen.class, listen.version, listen.oui);
        let is_ours = |listener: &Listener| key(&listener.listen) == key(&wanted);
        let owned = self.listeners.iter().filter(|listener| is_ours(listener));
        let owned = owned.fold(0, |methods, listener| methods | listener.listen.methods);
        let only = |methods| Listen { methods, ..wanted };
        self.add(only(wanted.methods & !owned), wakeup)?;

        // An agent's methods are fixed, so one that has too many is replaced.
        let has_excess = |listener: &mut Listener| {
            is_ours(listener) && listener.listen.methods & !wanted.methods != 0
        };
        let mut kept = 0;
        for listener in self.listeners.extract_if(.., has_excess) {
            kept |= listener.listen.methods & wanted.methods;
            // This fails only on a device that has gone, and its agents with it.
            let _ = self.files[listener.file].descriptor.unregister(listener.id);
        }
        self.add(only(kept), wakeup)
    }

    fn add(&mut self, listen: Listen, wakeup: &mut Wakeup) -> Result<(), DeviceError> {
        if listen.methods == 0 {
            return Ok(());
        }
        let (file, id) = self.register_listener(listen, wakeup)?;
        self.listeners.push(Listener { listen, file, id });
        Ok(())
    }

    /// Registers an agent on the first file that has room for it. Gives that file and its id.
    fn register_listener(
        &mut self,
        listen: Listen,
        wakeup: &mut Wakeup,
    ) -> Result<(usize, u32), DeviceError> {
        let failure = |errno| match errno {
            Errno::EINVAL => why_invalid(&listen),
            Errno::ENOMEM if listen.class.has_oui() => {
                unserved(&listen, "it takes at most 8 OUIs for a class")
            }
            _ => refusal(&self.node, errno),
        };
        for (index, file) in self.files.iter().enumerate() {
            match file.register(listen.into()) {
                Err(Errno::ENOMEM) => {}
                id => return Ok((index, id.map_err(failure)?)),
            }
        }
        let (file, id) = File::with_agent(self.node.open()?, listen.into()).map_err(failure)?;
        wakeup.watch(&file.descriptor)?;
        self.files.push(file);
        Ok((self.files.len() - 1, id))
    }
}

fn refusal(node: &Node, errno: Errno) -> DeviceError {
    match errno {
        Errno::EPIPE | Errno::ENODEV => DeviceError::Removed,
        _ => DeviceError::os(format!(
            "register an agent on {} port {}",
            node.device, node.port
        ))(errno),
    }
}

/// The kernel gives one error number for a class that is taken and one that it cannot serve.
fn why_invalid(listen: &Listen) -> DeviceError {
    let class = listen.class;
    if class.0 >= FIRST_UNSERVED_CLASS && class != Class::SUBNET_DIRECTED {
        unserved(listen, "it serves only the classes below 0x50, and 0x81")
    } else if class.has_oui() && listen.oui == 0 {
        unserved(listen, "a class from 0x30 to 0x4f needs an OUI")
    } else if listen.version >= FIRST_DOUBTFUL_VERSION {
        unserved(
            listen,
            "the version is too high for it, or another program serves it",
        )
    } else {
        DeviceError::ClassTaken(class)
    }
}

fn unserved(listen: &Listen, why: &str) -> DeviceError {
    let Listen { class, version, .. } = listen;
    DeviceError::Unusable(format!(
        "the kernel refuses an agent for class {class} version {version}: {why}"
    ))
}
