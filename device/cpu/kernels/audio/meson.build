device_sources += files('fft.c', 'fft_plain.c', 'mfcc.c', 'spectrogram.c', 'transforms.c', 'wav.c')
device_avx2_sources += files('fft_avx2.c')
