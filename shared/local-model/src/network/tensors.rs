//! Reads tensors from safetensors files one at a time, so that loading never holds the whole
//! model at full precision.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use crate::LoadError;
use crate::source::Folder;

pub struct Tensors<'a> {
    folder: &'a Folder,
    locations: HashMap<String, Location>,
}

struct Location {
    file: String,
    /// Where the file's header ends and the offsets in `info` count from.
    data_start: u64,
    info: TensorInfo,
}

impl<'a> Tensors<'a> {
    pub fn open(folder: &'a Folder) -> Result<Tensors<'a>, LoadError> {
        let mut locations = HashMap::new();
        for file in folder.weight_files()? {
            let (data_start, header) = read_header(&folder.path(&file))
                .map_err(|error| folder.unreadable(&file, error))?;
            for (name, info) in header.tensors() {
                let (file, info) = (file.clone(), info.clone());
                locations.insert(name, Location { file, data_start, info });
            }
        }
        Ok(Tensors { folder, locations })
    }

    pub fn has(&self, name: &str) -> bool {
        self.locations.contains_key(name)
    }

    pub fn read(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>, LoadError> {
        let Some(location) = self.locations.get(name) else {
            return Err(self.folder.incomplete(format!("the tensor `{name}`")));
        };
        let Location { file, info, .. } = location;
        if info.shape != shape {
            let problem =
                format!("`{name}` is {:?}, but config.json implies {shape:?}", info.shape);
            return Err(self.folder.damaged(file, problem));
        }
        let bytes = read_bytes(&self.folder.path(file), location)
            .map_err(|error| self.folder.unreadable(file, error))?;
        let values = match info.dtype {
            Dtype::BF16 => decode(&bytes, |[low, high]| f32::from_le_bytes([0, 0, low, high])),
            Dtype::F16 => decode(&bytes, |bytes| half::f16::from_le_bytes(bytes).to_f32()),
            Dtype::F32 => decode(&bytes, f32::from_le_bytes),
            other => return Err(LoadError::unsupported(format!("weights of type {other}"))),
        };
        if !values.iter().fold(true, |finite, value| finite & value.is_finite()) {
            return Err(self.folder.damaged(file, format!("`{name}` is not all finite")));
        }
        Ok(values)
    }
}

fn read_header(path: &Path) -> io::Result<(u64, Metadata)> {
    let mut file = File::open(path)?;
    let mut length = [0; 8];
    file.read_exact(&mut length)?;
    let header_length = u64::from_le_bytes(length);
    let data_start = header_length.saturating_add(8);
    let Some(data_length) = file.metadata()?.len().checked_sub(data_start) else {
        return Err(io::Error::other("it is not a safetensors file; is it a Git LFS pointer?"));
    };
    let header: Metadata = serde_json::from_reader(io::BufReader::new(file.take(header_length)))?;
    if header.data_len() as u64 > data_length {
        return Err(io::Error::other("it is cut short"));
    }
    Ok((data_start, header))
}

fn read_bytes(path: &Path, location: &Location) -> io::Result<Vec<u8>> {
    let (start, end) = location.info.data_offsets;
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(location.data_start + start as u64))?;
    let mut bytes = vec![0; end - start];
    file.read_exact(&mut bytes)?;
    Ok(bytes)
}

fn decode<const SIZE: usize>(bytes: &[u8], value: impl Fn([u8; SIZE]) -> f32) -> Vec<f32> {
    bytes.as_chunks().0.iter().map(|&bytes| value(bytes)).collect()
}
