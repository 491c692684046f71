//! Pictures: upright, on white, and without the camera's notes on where they were taken.

use std::io::Cursor;

use image::codecs::jpeg::JpegEncoder;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult, Limits, RgbImage};

use crate::Error;

/// Enough for 300 dots an inch across a page.
const LONGEST_EDGE: u32 = 2400;
const POINTS_A_PIXEL: f32 = 0.75;

pub(crate) struct Picture {
    pub(crate) width: u32,
    pub(crate) height: u32,
    pub(crate) data: Data,
}

/// Both are compressed, so that many pictures take little memory.
pub(crate) enum Data {
    Jpeg(Vec<u8>),
    Png(Vec<u8>),
}

impl Picture {
    pub(crate) fn decode(bytes: &[u8]) -> Result<Self, String> {
        let format = image::guess_format(bytes).ok().filter(ImageFormat::reading_enabled);
        let format = format.ok_or("it is not a PNG, JPEG, GIF or WebP")?;
        Self::convert(bytes, format).map_err(|error| error.to_string())
    }

    fn convert(bytes: &[u8], format: ImageFormat) -> ImageResult<Self> {
        let mut decoder = ImageReader::with_format(Cursor::new(bytes), format).into_decoder()?;
        Limits::default().reserve(decoder.total_bytes())?;
        let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
        let mut image = DynamicImage::from_decoder(decoder)?;
        if image.width().max(image.height()) > LONGEST_EDGE {
            image = image.thumbnail(LONGEST_EDGE, LONGEST_EDGE);
        }
        image.apply_orientation(orientation);
        let (image, mut out) = (on_white(image), Cursor::new(Vec::new()));
        let data = if format == ImageFormat::Jpeg {
            JpegEncoder::new_with_quality(&mut out, 90).encode_image(&image)?;
            Data::Jpeg(out.into_inner())
        } else {
            image.write_to(&mut out, ImageFormat::Png)?;
            Data::Png(out.into_inner())
        };
        Ok(Self { width: image.width(), height: image.height(), data })
    }

    /// Its width and height on the page, in points.
    pub(crate) fn fit(&self, most_width: f32, most_height: f32) -> (f32, f32) {
        let (width, height) = (self.width as f32, self.height as f32);
        let scale = POINTS_A_PIXEL.min(most_width / width).min(most_height / height);
        (width * scale, height * scale)
    }
}

/// Three bytes for each pixel.
pub(crate) fn pixels(png: &[u8]) -> Result<Vec<u8>, Error> {
    let image = image::load_from_memory(png).map_err(|error| Error::Packing(error.to_string()))?;
    Ok(image.into_rgb8().into_raw())
}

fn on_white(image: DynamicImage) -> RgbImage {
    if !image.color().has_alpha() {
        return image.into_rgb8();
    }
    let image = image.into_rgba8();
    RgbImage::from_fn(image.width(), image.height(), |x, y| {
        let [red, green, blue, alpha] = image.get_pixel(x, y).0.map(u16::from);
        [red, green, blue].map(|it| (255 - (255 - it) * alpha / 255) as u8).into()
    })
}
