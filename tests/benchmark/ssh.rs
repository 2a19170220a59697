//! OpenSSH at its best: one connection held by a library, with no PAM, no shell start-up files and
//! no Nagle delay, on the cipher that the processor speeds up.

use std::{fs, net::TcpListener, process::Command, sync::Arc};

use flowlink_tests::{Process, Scratch, wait_until};
use futures_util::{StreamExt, stream};
use russh::{
    ChannelMsg, Preferred, cipher,
    client::{self, Handle},
    keys::{PrivateKeyWithHashAlg, PublicKeyOrCertificate, load_secret_key},
};
use russh_sftp::{
    client::RawSftpSession,
    protocol::{FileAttributes, OpenFlags},
};

use crate::samples::bare;

/// The most that OpenSSH's SFTP server sends in one answer.
const SFTP_READ_BYTES: u32 = 255 * 1024;

struct AnyHostKey;

impl client::Handler for AnyHostKey {
    type Error = russh::Error;

    /// The server is this program's own child, on loopback.
    async fn check_server_key(&mut self, _: &PublicKeyOrCertificate) -> Result<bool, Self::Error> {
        Ok(true)
    }
}

pub struct Ssh {
    session: Handle<AnyHostKey>,
    sftp: RawSftpSession,
    _server: (Process, Scratch),
}

fn start_server(home: &Scratch) -> (Process, u16) {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    for key in ["host", "user"] {
        bare(&["/usr/bin/ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", &home.path(key)]);
    }
    let root = home.root();
    // bash reads its start-up files under sshd unless it believes itself nested.
    let config = format!(
        "ListenAddress 127.0.0.1:{port}\nHostKey {root}/host\nAuthorizedKeysFile {root}/user.pub\nPidFile none\n\
         StrictModes no\nUsePAM no\nPasswordAuthentication no\nPermitUserRC no\nPrintMotd no\nPrintLastLog no\nMaxSessions 64\n\
         SetEnv SHLVL=2 PATH=/usr/bin\nSubsystem sftp internal-sftp\n"
    );
    fs::create_dir_all("/run/sshd").unwrap();
    let server = Process::start(Command::new("/usr/sbin/sshd").args([
        "-D",
        "-e",
        "-f",
        &home.write("config", config),
    ]));
    wait_until("sshd listens", || server.log().contains("listening"));
    (server, port)
}

impl Ssh {
    pub async fn start() -> Self {
        let home = Scratch::new();
        let (server, port) = start_server(&home);
        let mut config = client::Config::default();
        config.nodelay = true;
        config.window_size = 16 << 20;
        config.preferred =
            Preferred { cipher: vec![cipher::AES_256_GCM].into(), ..Preferred::default() };
        let mut session =
            client::connect(Arc::new(config), ("127.0.0.1", port), AnyHostKey).await.unwrap();
        let key = PrivateKeyWithHashAlg::new(
            Arc::new(load_secret_key(home.path("user"), None).unwrap()),
            None,
        );
        assert!(
            session.authenticate_publickey("root", key).await.unwrap().success(),
            "{}",
            server.log()
        );

        // sshd sets TCP_NODELAY only if the first session has a terminal.
        let mut first = session.channel_open_session().await.unwrap();
        first.request_pty(false, "dumb", 80, 24, 0, 0, &[]).await.unwrap();
        first.exec(false, "true").await.unwrap();
        while first.wait().await.is_some() {}

        let channel = session.channel_open_session().await.unwrap();
        channel.request_subsystem(true, "sftp").await.unwrap();
        let sftp = RawSftpSession::new(channel.into_stream());
        sftp.init().await.unwrap();
        Self { session, sftp, _server: (server, home) }
    }

    /// Returns as soon as it has the output and the exit status.
    pub async fn exec(&self, command: &str) -> Vec<u8> {
        let mut channel = self.session.channel_open_session().await.unwrap();
        channel.exec(false, command).await.unwrap();
        let (mut output, mut has_ended, mut has_status) = (Vec::new(), false, false);
        while !(has_ended && has_status) {
            match channel.wait().await.unwrap() {
                ChannelMsg::Data { data } => output.extend_from_slice(&data),
                ChannelMsg::Eof => has_ended = true,
                ChannelMsg::ExitStatus { exit_status } => has_status = exit_status == 0,
                _ => {}
            }
        }
        output
    }

    /// Has many reads in flight, as `sftp` does.
    pub async fn download(&self, path: &str, len: u64) -> Vec<u8> {
        let file =
            self.sftp.open(path, OpenFlags::READ, FileAttributes::empty()).await.unwrap().handle;
        let offsets = stream::iter((0..len).step_by(SFTP_READ_BYTES as usize));
        let reads = offsets
            .map(async |offset| self.sftp.read(&file, offset, SFTP_READ_BYTES).await.unwrap().data);
        let pieces: Vec<_> = reads.buffered(64).collect().await;
        self.sftp.close(file).await.unwrap();
        pieces.concat()
    }
}
