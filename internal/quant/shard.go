package quant

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/slipway/slipway/internal/safetensors"
)

const (
	// chunkSize is how much of the source is handled at a time. It is small
	// enough to stay in a core's cache between the passes over it.
	chunkSize = 256 << 10
	// maxHeld bounds the bytes of a shard that are held back to keep it aligned.
	maxHeld = 4 << 20
)

// Shard converts one file of a checkpoint. It is immutable, so conversions may
// run at once and may be repeated.
//
// The output follows the source's order, so that it can be written as the
// source is read:
//
//	header, every weight_shape, {copied tensor | codes, scales}..., held tensors
//
// The format has no padding, so a tensor whose size is not a multiple of 8
// would push later ones off their alignment. Those are held, and go last,
// widest type first. Real models have few, and tiny ones. Past maxHeld they stay
// in place, which the format allows.
type Shard struct {
	Size   int64 // of the converted file in bytes, exactly
	Memory int64 // bytes of buffers that one call of Convert needs; at most 42 MiB, and usually a few

	mode      Mode
	source    *safetensors.Header
	prelude   []byte // all that precedes the first step's output
	steps     []step
	held      []*output // in their final order
	quantised int

	// Buffer sizes in bytes.
	chunkSize, scalesSize, heldSize int64
}

// step consumes the next tensor of the source, or the next expert within one.
type step struct {
	source safetensors.Tensor
	data   *output
	scales *output // nil if the tensor is copied
}

// output is a tensor of the converted file.
type output struct {
	safetensors.Tensor
	held   bool
	offset int64 // among the held tensors
}

// newShard lays out the converted file, and also returns its tensors.
func newShard(source *safetensors.Header, mode Mode, quantised func(tensor string) []matrix) (*Shard, []safetensors.Tensor) {
	s := &Shard{mode: mode, source: source, chunkSize: chunkSize}
	var shapes, inPlace []safetensors.Tensor
	var shapeData []byte
	place := func(name string, dtype safetensors.DType, shape ...int64) *output {
		out := &output{Tensor: safetensors.Tensor{Name: name, DType: dtype, Shape: shape}}
		out.held = out.Size()%8 != 0 && s.heldSize+out.Size() <= maxHeld
		if out.held {
			s.held = append(s.held, out)
			s.heldSize += out.Size()
		} else {
			inPlace = append(inPlace, out.Tensor)
		}
		return out
	}

	for _, t := range source.Tensors {
		matrices := quantised(t.Name)
		if matrices == nil {
			s.steps = append(s.steps, step{source: t, data: place(t.Name, t.DType, t.Shape...)})
		}
		for _, m := range matrices {
			name := m.module() + ".weight"
			st := step{source: safetensors.Tensor{Name: name, DType: m.dtype, Shape: []int64{m.rows, m.columns}}}
			if mode == FP8 {
				st.data = place(name, safetensors.F8E4M3, m.rows, m.columns)
			} else {
				st.data = place(name+"_packed", safetensors.I32, m.rows, m.columns/8)
				shapes = append(shapes, safetensors.Tensor{Name: name + "_shape", DType: safetensors.I64, Shape: []int64{2}})
				shapeData = binary.LittleEndian.AppendUint64(shapeData, uint64(m.rows))
				shapeData = binary.LittleEndian.AppendUint64(shapeData, uint64(m.columns))
			}
			group := schemes[mode].groupOf(m.columns)
			st.scales = place(name+"_scale", m.dtype, m.rows, m.columns/group)
			s.steps = append(s.steps, st)
			s.quantised++
			s.chunkSize = max(s.chunkSize, group*m.dtype.Bits()/8)
			s.scalesSize = max(s.scalesSize, st.scales.Size())
		}
	}

	header := safetensors.Header{Tensors: slices.Concat(shapes, inPlace), Metadata: source.Metadata}
	slices.SortStableFunc(s.held, func(a, b *output) int { return cmp.Compare(b.DType.Bits(), a.DType.Bits()) })
	var offset int64
	for _, out := range s.held {
		out.offset = offset
		offset += out.Size()
		header.Tensors = append(header.Tensors, out.Tensor)
	}
	encoded := header.Encode()
	s.prelude = append(encoded, shapeData...)
	s.Size = int64(len(encoded)) + header.DataSize()
	s.Memory = s.chunkSize + s.chunkSize/2 + s.scalesSize + s.heldSize
	return s, header.Tensors
}
