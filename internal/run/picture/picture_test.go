package picture

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"image"
	"image/color"
	"image/draw"
	"image/gif"
	"image/jpeg"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// flag is black in its top left quarter, and transparent elsewhere.
func flag(width, height int) image.Image {
	out := image.NewNRGBA(image.Rect(0, 0, width, height))
	draw.Draw(out, image.Rect(0, 0, width/2, height/2), image.Black, image.Point{}, draw.Src)
	return out
}

func pngOf(picture image.Image) []byte {
	data, _ := encodePNG(picture)
	return data
}

// turnedJPEG is a photo from a camera that was held upright, with a note in its metadata.
func turnedJPEG(picture image.Image) []byte {
	var data bytes.Buffer
	_ = jpeg.Encode(&data, picture, nil)
	exif := "Exif\x00\x00MM\x00\x2a\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00\x06\x00\x00" +
		"\x00\x00\x00\x00my address"
	return slices.Concat([]byte{0xFF, 0xD8, 0xFF, 0xE1, 0, byte(len(exif) + 2)}, []byte(exif), data.Bytes()[2:])
}

func TestAPictureIsUprightOpaqueAndSmall(t *testing.T) {
	var asGIF bytes.Buffer
	_ = gif.Encode(&asGIF, onWhite(flag(40, 20)), nil)
	// One transparent pixel.
	asWebP, _ := base64.StdEncoding.DecodeString("UklGRhoAAABXRUJQVlA4TA0AAAAvAAAAEAcQERGIiP4HAA==")
	for name, c := range map[string]struct {
		file            []byte
		size            image.Point
		darkLeft, right bool
	}{
		"PNG":   {pngOf(flag(40, 20)), image.Pt(40, 20), true, false},
		"large": {pngOf(flag(3136, 100)), image.Pt(1568, 50), true, false},
		"thin":  {pngOf(flag(1, 9000)), image.Pt(1, 1568), false, false},
		"JPEG":  {turnedJPEG(onWhite(flag(64, 32))), image.Pt(32, 64), false, true},
		"GIF":   {asGIF.Bytes(), image.Pt(40, 20), true, false},
		"WebP":  {asWebP, image.Pt(1, 1), false, false},
	} {
		got, err := Read(bytes.NewReader(c.file))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		pixels, format, err := image.Decode(bytes.NewReader(got.Data))
		if err != nil || got.MediaType != "image/"+format || pixels.Bounds().Size() != c.size ||
			image.Pt(got.Width, got.Height) != c.size {
			t.Fatalf("%s: got %s of %dx%d, %v", name, got.MediaType, got.Width, got.Height, err)
		}
		dark := func(x int) bool { return color.GrayModel.Convert(pixels.At(x, 0)).(color.Gray).Y < 128 }
		if dark(0) != c.darkLeft || dark(c.size.X-1) != c.right || bytes.Contains(got.Data, []byte("my address")) {
			t.Errorf("%s: the top corners are %v and %v", name, pixels.At(0, 0), pixels.At(c.size.X-1, 0))
		}
	}
}

func TestNoiseFitsTheLimit(t *testing.T) {
	noise := image.NewGray(image.Rect(0, 0, maxSide, maxSide))
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise.Pix)
	if got, err := Encode(pngOf(noise)); err != nil || len(got.Data) > MaxData || got.MediaType != "image/jpeg" {
		t.Errorf("got %d bytes of %s, %v", len(got.Data), got.MediaType, err)
	}
}

// claiming returns a PNG whose header has that width and height.
func claiming(side uint32) []byte {
	data := pngOf(flag(1, 1))
	binary.BigEndian.PutUint32(data[16:], side)
	binary.BigEndian.PutUint32(data[20:], side)
	binary.BigEndian.PutUint32(data[29:], crc32.ChecksumIEEE(data[12:29]))
	return data
}

func TestWhatCannotBeShownIsRefused(t *testing.T) {
	for want, file := range map[string][]byte{
		"not a PNG":     []byte("GIF89a is a format"),
		"damaged":       pngOf(flag(40, 20))[:60],
		"9000x9000":     claiming(9000),
		"limit of 32 M": append(pngOf(flag(1, 1)), make([]byte, MaxFile)...),
	} {
		if _, err := Read(bytes.NewReader(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestEncodeTakesOnlyPixels(t *testing.T) {
	for _, data := range [][]byte{nil, claiming(maxSide + 1), claiming(maxSide), turnedJPEG(flag(8, 8))} {
		if _, err := Encode(data); err == nil {
			t.Errorf("%q was taken", data)
		}
	}
	got, err := Encode(append(pngOf(flag(8, 8)), "extra"...))
	if err != nil || bytes.Contains(got.Data, []byte("extra")) {
		t.Errorf("got %q, %v", got.Data, err)
	}
}
