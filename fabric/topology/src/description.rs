//! What a node's description says.

/// The name in a description, and the chip's place if it is one of several in a chassis. A managed
/// Mellanox switch is described as `MF0;NAME:MODEL/U1`, with a slot before `/U1` in a director.
pub fn name_and_chip(description: &str) -> (&str, Option<&str>) {
    let framed = description.strip_prefix("MF0;");
    let Some((name, model)) = framed.and_then(|rest| rest.rsplit_once(':')) else {
        return (description.trim(), None);
    };
    let chip = model.split_once('/').map(|(_, chip)| chip);
    (name.trim(), chip.filter(|&chip| chip != "U1"))
}

#[test]
fn a_managed_switch_is_named_without_its_model() {
    assert_eq!(name_and_chip("MF0;leaf-7:MQM8700/U1"), ("leaf-7", None));
    let of_director = name_and_chip("MF0;core:CS7500/L03/U2");
    assert_eq!(of_director, ("core", Some("L03/U2")));
    assert_eq!(name_and_chip("rack:7/U2"), ("rack:7/U2", None));
}
