//! Finding nodes by what people call them.

use crate::clean;

const FABRIC: &str = "Switch 8 \"MF0;leaf-a:MQM9700/U1\"\n[1] \"oak.example.org HCA-1\"\n[2] \"elm mlx5_0\"\n\
    [3] \"elm mlx5_1\"\n[4] \"MT4129 ConnectX7 Mellanox Technologies\"\n[5] \"MF0;big:CS7500/L01/U1\"\n\
    [6] \"MF0;big:CS7500/L01/U2\"\nSwitch 1 \"MF0;big:CS7500/L01/U1\"\n[1] \"MF0;leaf-a:MQM9700/U1\"[5]\n\
    Switch 1 \"MF0;big:CS7500/L01/U2\"\n[1] \"MF0;leaf-a:MQM9700/U1\"[6]\n";

#[test]
fn a_short_name_finds_its_node_and_a_systems_name_all_of_its_own() {
    let fabric = clean(FABRIC);
    let found = |name| fabric.find(name).unwrap().description().into_owned();
    assert_eq!(found("LEAF-A"), "MF0;leaf-a:MQM9700/U1");
    assert_eq!(found("oak"), "oak.example.org HCA-1");
    assert_eq!(found("big/L01/U2"), "MF0;big:CS7500/L01/U2");
    let counts = ["elm", "big", "elm mlx5_1"].map(|name| fabric.find_all(name).unwrap().len());
    assert_eq!(counts, [2, 2, 1]);
    assert!(
        fabric
            .find("elm")
            .unwrap_err()
            .to_string()
            .starts_with("2 nodes are called \"elm\": 0x")
    );
    assert!(fabric.find("MT4129").is_err());
}

#[test]
fn only_a_near_miss_gets_a_suggestion() {
    let error = |name| clean(FABRIC).find(name).unwrap_err().to_string();
    assert_eq!(
        error("laef-a"),
        "no node has the description \"laef-a\"; did you mean \"leaf-a\"?"
    );
    assert!(error("elm mlx5-1").ends_with("did you mean \"elm mlx5_1\"?"));
    assert_eq!(error("fir"), "no node has the description \"fir\"");
}
