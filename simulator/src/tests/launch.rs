use std::mem::offset_of;

use warplend_device::abi::{LaunchState, Report};

use crate::{Memory, Module, Panic, Shape};

/// Unless its argument is zero, it reports "n=ARGUMENT" at line 5 of the file "f".
fn kernel() -> Module {
    let ptx = format!(
        "// lines f 1:10,4:50 src/a%20b.rs
        .entry k(.param .align 8 .b8 header[16], .param .align 8 .b8 words[8]) {{
            .reg .pred %p; .reg .b64 %n, %report;
            ld.param.b64 %n, [words];
            setp.eq.b64 %p, %n, 0;
            @%p ret;
            ld.param.b64 %report, [header];
            ld.global.b64 %report, [%report+{report}];
            st.b32 [%report+{status}], {panicked};
            st.b32 [%report+{line}], 5;
            st.b32 [%report+{file_len}], 1;
            st.b8 [%report+{file}], 102;
            st.b32 [%report+{message_len}], 3;
            st.v4.b8 [%report+{message}], {{110, 61, 1, 0}};
            st.b64 [%report+{numbers}], %n;
            exit;
        }}",
        report = offset_of!(LaunchState, report),
        status = offset_of!(Report, status),
        panicked = Report::PANICKED,
        line = offset_of!(Report, line),
        file_len = offset_of!(Report, file_len),
        file = offset_of!(Report, file),
        message_len = offset_of!(Report, message_len),
        message = offset_of!(Report, message),
        numbers = offset_of!(Report, numbers),
    );
    Module::parse(&ptx).unwrap()
}

#[test]
fn a_panic_has_its_numbers_and_the_users_place() {
    let launch = |word| kernel().launch(Shape::linear(1, 1), &[word], &mut Memory::default());
    assert_eq!(launch(0).unwrap().panic, None);
    let message = "n=42".to_owned();
    let file = "src/a b.rs".to_owned();
    let expected = Panic { message, file, line: 51, block: [0; 3], thread: [0; 3] };
    assert_eq!(launch(42).unwrap().panic, Some(expected));
}

#[test]
fn the_words_must_fill_the_parameters() {
    let error = kernel().launch(Shape::linear(1, 1), &[], &mut Memory::default()).unwrap_err();
    assert!(error.to_string().contains("takes 3 words, but 2 were given"), "{error}");
}
