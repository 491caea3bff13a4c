package checkpoint

import (
	"io"
	"runtime"

	"github.com/klauspost/compress/zstd"
)

// maxWindow is the largest zstd window that a layer may use. It bounds the memory that writing or reading one takes.
const maxWindow = 4 << 20

// compress returns an encoder for a layer with about size bytes of content. It spreads a large layer over
// several cores, in jobs of four windows each.
func compress(w io.Writer, size int64) (*zstd.Encoder, error) {
	return zstd.NewWriter(w,
		zstd.WithEncoderLevel(zstd.SpeedFastest),
		zstd.WithWindowSize(maxWindow/4),
		zstd.WithEncoderConcurrency(min(runtime.GOMAXPROCS(0), 4)),
		zstd.WithConcurrentBlocks(size > 4*maxWindow),
	)
}

// compressHeaders returns an encoder for a layer that is mostly headers, such as that of a moved folder. Those repeat
// so much that looking harder for matches is quick, and saves a good part of the layer.
func compressHeaders(w io.Writer) (*zstd.Encoder, error) {
	return zstd.NewWriter(w,
		zstd.WithEncoderLevel(zstd.SpeedBetterCompression),
		zstd.WithWindowSize(maxWindow),
		zstd.WithEncoderConcurrency(1),
	)
}

func decompress(r io.Reader, goroutines int) (*zstd.Decoder, error) {
	return zstd.NewReader(r, zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecoderConcurrency(goroutines))
}

// verifyChecksum reads a layer to its end. The zstd checksum comes last, after the point at which a tar reader stops.
func verifyChecksum(decompressed io.Reader) error {
	_, err := io.Copy(io.Discard, decompressed)
	return err
}
