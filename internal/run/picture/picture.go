// Package picture turns a picture file into what a model is shown: upright, opaque, scaled down, and without metadata.
//
// The work has two halves. Shrink reads files of any kind and size, so for a command's files it runs in the container.
// Encode takes only the small PNG that Shrink writes, and makes new bytes from its pixels. The host therefore passes
// on nothing as a container wrote it.
package picture

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/draw"
	_ "image/gif" // Of an animation, it reads the first frame.
	"image/jpeg"
	"image/png"
	"io"
	"net/http"
	"slices"

	"github.com/disintegration/imaging"
	_ "golang.org/x/image/webp" // It reads no animations.

	"github.com/nestbox/nestbox/agent"
)

const (
	// MaxFile and maxPixels bound a picture as it comes.
	MaxFile   = 32 << 20
	maxPixels = 64_000_000
	// maxSide is the longest side that providers take without scaling a picture down themselves.
	maxSide = 1568
	// MaxData bounds a picture as it is sent, so that agent.MaxImages of them fit in a request of 32 MB.
	MaxData = 1 << 20
	// MaxCount is how many pictures one task or one command may have.
	MaxCount = 8
	// HeadSize is how much of a file Is needs.
	HeadSize = 512
)

// ErrFormat is the error for a file that is not a picture, or one in another format.
var ErrFormat = errors.New("it is not a PNG, JPEG, GIF or WebP picture; convert other kinds to one of those")

// Is reports whether a file that begins with head is a picture in one of the formats.
func Is(head []byte) bool {
	formats := []string{"image/png", "image/jpeg", "image/gif", "image/webp"}
	// A text may begin with "GIF89a" too.
	return slices.Contains(formats, http.DetectContentType(head)) && bytes.IndexByte(head, 0) >= 0
}

// Read returns the picture in a file, ready for a model.
func Read(file io.Reader) (agent.Image, error) {
	small, err := Shrink(file)
	if err != nil {
		return agent.Image{}, err
	}
	return Encode(small.PNG)
}

// Check returns an error unless the pictures are from Read, and few enough for one task.
func Check(images []agent.Image) error {
	if len(images) > MaxCount {
		return fmt.Errorf("a task may have %d pictures", MaxCount)
	}
	for _, image := range images {
		if len(image.Data) == 0 || len(image.Data) > MaxData {
			return fmt.Errorf("a picture has %d bytes; make it with ReadImage", len(image.Data))
		}
	}
	return nil
}

// Small is a picture at the size at which a model sees it.
type Small struct {
	PNG            []byte
	Size, FullSize image.Point
}

// Shrink reads a picture, turns it upright and scales it down.
func Shrink(file io.Reader) (Small, error) {
	data, err := io.ReadAll(io.LimitReader(file, MaxFile+1))
	switch {
	case err != nil:
		return Small{}, err
	case !Is(data):
		return Small{}, ErrFormat
	case len(data) > MaxFile:
		return Small{}, fmt.Errorf("it is over the limit of %d MiB for a picture; scale it down", MaxFile>>20)
	}
	config, _, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return Small{}, damaged(err)
	}
	if pixels := int64(config.Width) * int64(config.Height); pixels > maxPixels || pixels == 0 {
		return Small{}, fmt.Errorf("it has %dx%d pixels, and a picture may have from 1 to %d million; scale or crop it",
			config.Width, config.Height, maxPixels/1_000_000)
	}
	full, err := imaging.Decode(bytes.NewReader(data), imaging.AutoOrientation(true))
	if err != nil {
		return Small{}, damaged(err)
	}
	size := full.Bounds().Size()
	if longest := max(size.X, size.Y); longest > maxSide {
		size = size.Mul(maxSide).Div(longest)
	}
	size = image.Pt(max(size.X, 1), max(size.Y, 1))
	small, err := encodePNG(onWhite(imaging.Resize(full, size.X, size.Y, imaging.CatmullRom)))
	return Small{PNG: small, Size: size, FullSize: full.Bounds().Size()}, err
}

func damaged(err error) error {
	return fmt.Errorf("it is damaged, or of a kind that cannot be read, such as an animated WebP (%w); "+
		"save it again as PNG", err)
}

// Encode returns a Small picture as PNG, or as JPEG where that would be too large. It does not trust its input.
func Encode(small []byte) (agent.Image, error) {
	config, err := png.DecodeConfig(bytes.NewReader(small))
	if err != nil {
		return agent.Image{}, damaged(err)
	}
	if max(config.Width, config.Height) > maxSide {
		return agent.Image{}, fmt.Errorf("it is not scaled down to %d pixels", maxSide)
	}
	decoded, err := png.Decode(bytes.NewReader(small))
	if err != nil {
		return agent.Image{}, damaged(err)
	}
	pixels := onWhite(decoded)
	out := agent.Image{MediaType: "image/png", Width: config.Width, Height: config.Height}
	out.Data, err = encodePNG(pixels)
	// At the last quality, even noise fits.
	for quality := 85; err == nil && len(out.Data) > MaxData && quality > 0; quality -= 25 {
		var data bytes.Buffer
		err = jpeg.Encode(&data, pixels, &jpeg.Options{Quality: quality})
		out.MediaType, out.Data = "image/jpeg", data.Bytes()
	}
	return out, err
}

// onWhite fills in what is transparent. Left to a provider it may turn black, and hide black text.
func onWhite(picture image.Image) image.Image {
	out := image.NewRGBA(picture.Bounds())
	draw.Draw(out, out.Rect, image.White, image.Point{}, draw.Src)
	draw.Draw(out, out.Rect, picture, out.Rect.Min, draw.Over)
	return out
}

func encodePNG(picture image.Image) ([]byte, error) {
	var data bytes.Buffer
	err := (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&data, picture)
	return data.Bytes(), err
}
