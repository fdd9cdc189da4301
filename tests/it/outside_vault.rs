//! The `vault` provider against a real Vault in dev mode, over TLS on loopback.

use std::net::TcpListener;
use std::process::Stdio;

use crate::secrets::{flow, ran, sending};
use crate::support::{Echo, Lines, Project, Running, outside};

#[test]
#[ignore = "needs vault; .ci/run installs it"]
fn secrets_come_from_a_real_vault_by_tenant() {
    let home = Project::new();
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let address = format!("https://127.0.0.1:{port}");
    let ca = home.path("vault-ca.pem");
    let vault = || {
        let mut command = outside("vault");
        command.env("HOME", home.path("")).env("VAULT_ADDR", &address).env("VAULT_TOKEN", "root");
        command
    };
    let mut server = vault();
    server.args(["server", "-dev-tls", "-dev-root-token-id=root", "-dev-no-store-token", "-log-level=error"]);
    server.arg(format!("-dev-listen-address=127.0.0.1:{port}")).arg("-dev-tls-cert-dir").arg(home.path(""));
    let mut server = Running(server.stdout(Stdio::piped()).spawn().unwrap());
    let said = Lines::of(server.0.stdout.take().unwrap());
    said.until("Root Token");
    let put = |words: &str| {
        drop(ran(vault().env("VAULT_CACERT", &ca).args(["kv", "put", "-mount=secret"]).args(words.split(' '))).exits(0))
    };
    home.write("numbers.json", r#"{"pin": 73501, "list": []}"#).write("token", "root\r\n");
    put("flows/_default/db password=of-nobody");
    put("flows/red/db password=of-red user=admin");
    put(&format!("flows/red/door @{}", home.path("numbers.json").display()));

    let echo = Echo::start();
    let run = |reference: &str, more: &str| {
        let project = sending(reference, &echo);
        let flags = format!("--secret-vault-addr {address} --secret-vault-path-prefix flows {more}");
        let mut command = flow(&project, format!("run w.yaml {flags}").trim_end());
        ran(command.env("FLOWSTATE_SECRET_VAULT_TOKEN", "root").env("FLOWSTATE_SECRET_VAULT_CA_FILE", &ca))
    };
    run("vault:db", "").exits(0);
    run("vault:db#password", "--as-namespace red").exits(0);
    run("vault:door#pin", "--as-namespace red").exits(0);
    put("flows/_default/db password=rotated");
    let from_file = format!("--secret-vault-token-file {}", home.path("token").display());
    run("vault:db", &from_file).exits(0);

    run("vault:db", "--as-namespace red").refuses(&["has 2 fields", "path#field"]);
    run("vault:db#other", "--as-namespace red").refuses(&["no field \"other\""]);
    run("vault:door#list", "--as-namespace red").refuses(&["not text"]);
    run("vault:db", "--as-namespace blue").refuses(&["nothing at secret/data/flows/blue/db"]);
    run("vault:../red/db#user", "--as-namespace blue").refuses(&["no part may be `.` or `..`"]);
    home.write("token", "wrong");
    run("vault:db", &from_file).refuses(&["status 403"]);
    let project = sending("vault:db", &echo);
    let mut untrusting = flow(&project, &format!("run local w.yaml --secret-vault-addr {address} {from_file}"));
    ran(&mut untrusting).refuses(&["the vault cannot be reached", "certificate"]);
    drop(server);
    run("vault:db", "").refuses(&["the vault cannot be reached"]);
    assert_eq!(echo.tokens(), ["of-nobody", "of-red", "73501", "rotated"]);
}
