/* These stand in for a microphone, and for a flash chip that holds the detector's weights. */
    .section .rodata.files, "a"
    .global speech, speech_end, detector_weights, detector_weights_end

    .balign 4
speech:
    .incbin "speech.wav", 44 /* The samples follow a header of 44 bytes. */
speech_end:

    .balign 64
detector_weights:
    .incbin "detector.weights"
detector_weights_end:
