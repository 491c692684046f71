//! Images, in a size and a format that every provider takes.

use std::io::Cursor;

use image::codecs::jpeg::JpegEncoder;
use image::imageops::FilterType;
use image::metadata::Orientation;
use image::{
    DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, ImageResult, Limits, Rgb,
    RgbImage,
};

use crate::Unreadable;

/// Anthropic's limits are the tightest. It would scale a larger image down itself.
const LONGEST_EDGE: f64 = 1568.0;
const MOST_PIXELS: f64 = 1_150_000.0;
/// Each later request carries the image again.
const MOST_BYTES: usize = 1 << 20;

/// A PNG or a JPEG. Local servers take no WebP, and OpenAI no animated GIF.
#[derive(Debug, Clone, PartialEq)]
pub struct Picture {
    pub bytes: Vec<u8>,
    pub media_type: &'static str,
    /// Width and height, as it is shown and as it was saved.
    pub size: (u32, u32),
    pub full_size: (u32, u32),
}

impl Picture {
    /// Whether a file that starts like this is a PNG, JPEG, GIF or WebP.
    pub fn starts(bytes: &[u8]) -> bool {
        image::guess_format(bytes).is_ok_and(|format| format.reading_enabled())
    }

    /// Whether a file that starts like this is in the format that `extension` names.
    pub fn is_saved_as(bytes: &[u8], extension: &str) -> bool {
        image::guess_format(bytes)
            .is_ok_and(|it| Some(it) == ImageFormat::from_extension(extension))
    }

    /// It is always decoded, since one damaged image would fail every later request.
    pub fn fit(bytes: &[u8]) -> Result<Self, Unreadable> {
        Self::scaled(bytes).map_err(|error| match error {
            ImageError::Limits(_) => Unreadable::HugeImage,
            _ => Unreadable::DamagedImage,
        })
    }

    /// A square of one colour, as a PNG.
    pub fn swatch(colour: [u8; 3]) -> Vec<u8> {
        png(&RgbImage::from_pixel(128, 128, Rgb(colour)).into()).unwrap_or_default()
    }

    /// A high estimate for any provider.
    pub fn tokens(&self) -> u64 {
        u64::from(self.size.0) * u64::from(self.size.1) / 750 + 300
    }

    fn scaled(bytes: &[u8]) -> ImageResult<Self> {
        let format = image::guess_format(bytes)?;
        let mut decoder = ImageReader::with_format(Cursor::new(bytes), format).into_decoder()?;
        Limits::default().reserve(decoder.total_bytes())?;
        let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
        let mut image = DynamicImage::from_decoder(decoder)?;
        image.apply_orientation(orientation);

        let full_size = (image.width(), image.height());
        let size = within_limits(full_size);
        let picture = |bytes, format: ImageFormat| {
            Ok(Self { bytes, media_type: format.to_mime_type(), size, full_size })
        };
        if size != full_size {
            image = image.resize_exact(size.0, size.1, FilterType::Triangle);
        } else if matches!(format, ImageFormat::Png | ImageFormat::Jpeg)
            && orientation == Orientation::NoTransforms
            && bytes.len() <= MOST_BYTES
        {
            return picture(bytes.to_vec(), format);
        }
        // A screenshot's text stays sharp in a PNG, and a photograph is too large in one.
        if format != ImageFormat::Jpeg
            && let sharp = png(&image)?
            && sharp.len() <= MOST_BYTES
        {
            return picture(sharp, ImageFormat::Png);
        }
        let mut jpeg = Vec::new();
        JpegEncoder::new_with_quality(&mut jpeg, 85).encode_image(&image.to_rgb8())?;
        picture(jpeg, ImageFormat::Jpeg)
    }
}

fn within_limits((width, height): (u32, u32)) -> (u32, u32) {
    let (width, height) = (f64::from(width), f64::from(height));
    let scale = scale_to_limits(width, height);
    [width, height].map(|side| ((side * scale.min(1.0)).round() as u32).max(1)).into()
}

pub(crate) fn scale_to_limits(width: f64, height: f64) -> f64 {
    (LONGEST_EDGE / width.max(height)).min((MOST_PIXELS / (width * height)).sqrt())
}

pub(crate) fn png(image: &DynamicImage) -> ImageResult<Vec<u8>> {
    let mut bytes = Cursor::new(Vec::new());
    image.write_to(&mut bytes, ImageFormat::Png).map(|()| bytes.into_inner())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn saved(width: u32, height: u32, format: ImageFormat) -> Vec<u8> {
        let mut bytes = Cursor::new(Vec::new());
        RgbImage::from_pixel(width, height, Rgb([200, 0, 0])).write_to(&mut bytes, format).unwrap();
        bytes.into_inner()
    }

    #[test]
    fn each_format_arrives_as_a_png_or_a_jpeg_within_the_limits() {
        use ImageFormat::*;
        for (format, media_type) in
            [(Png, "image/png"), (Jpeg, "image/jpeg"), (Gif, "image/png"), (WebP, "image/png")]
        {
            let bytes = saved(3136, 16, format);
            assert!(Picture::starts(&bytes));
            let picture = Picture::fit(&bytes).unwrap();
            let shown = image::load_from_memory(&picture.bytes).unwrap().to_rgb8();
            assert_eq!((picture.media_type, shown.dimensions()), (media_type, (1568, 8)));
            assert!(shown.get_pixel(9, 4)[0].abs_diff(200) < 8, "{format:?}");
        }
        assert_eq!(within_limits((4000, 3000)), (1238, 929));
        assert_eq!(within_limits((1, 90_000)), (1, 1568));
    }

    #[test]
    fn a_small_image_is_unchanged_and_a_damaged_one_is_refused() {
        let bytes = saved(40, 30, ImageFormat::Png);
        assert_eq!(Picture::fit(&bytes).unwrap().bytes, bytes);
        assert_eq!(Picture::fit(&bytes[..50]), Err(Unreadable::DamagedImage));
        assert!(!Picture::starts(b"BMW sales, by month"));
    }
}
