use flowstate_yaml::decode;

const TEXT: &str = "name: café 🚀\r\n";

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

#[test]
fn every_saved_form_reads_alike() {
    for text in [TEXT, &format!("\u{feff}{TEXT}")] {
        for bytes in [text.into(), utf16(text, u16::to_le_bytes), utf16(text, u16::to_be_bytes)] {
            assert_eq!(decode(&bytes).unwrap(), TEXT);
        }
    }
    assert_eq!(decode(b"").unwrap(), "");
}

#[test]
fn undecodable_bytes_are_located() {
    let cases: [(&[u8], &str); 4] = [
        (b"a: 1\nb: caf\xe9\n", "not valid UTF-8 at line 2, column 7"),
        (b"\xff\xfea\0\x00\xd8b\0", "not valid UTF-16 at line 1, column 2"),
        (b"\xff\xfea\0b", "not valid UTF-16 at line 1, column 2"),
        (b"\xff\xfe\0\0a\0\0\0", "UTF-32"),
    ];
    for (bytes, expected) in cases {
        assert_eq!(decode(bytes).unwrap_err().message, format!("the file is {expected}; save it as UTF-8"));
    }
}
