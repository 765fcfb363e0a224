//! Changes a field of an ONNX file, and the lengths around it. It needs no schema: what decodes is taken for a message.

use prost::encoding::{decode_varint, encode_varint};
use rand::RngExt;
use rand::seq::{IndexedMutRandom, IndexedRandom};

use crate::{Random, change_word, integer};

const MAX_DEPTH: usize = 12;

#[derive(Clone)]
enum Field {
    Number(u64),
    Float([u8; 4]),
    Bytes(Vec<u8>),
    Message(Message),
}

/// A message's fields, each with its key.
type Message = Vec<(u64, Field)>;

pub(super) fn damaged(file: &[u8], random: &mut Random) -> Option<Vec<u8>> {
    let mut model = decode(file, 0)?;
    let mut leaves = leaves(&mut model);
    // Names far outnumber the other fields.
    let wants_name = random.random_ratio(1, 4);
    leaves.retain(|(_, field)| matches!(field, Field::Bytes(bytes) if is_name(bytes)) == wants_name);
    let key = leaves.choose(random)?.0;
    leaves.retain(|leaf| leaf.0 == key);
    let other = leaves.choose(random)?.1.clone();
    match &mut leaves.choose_mut(random)?.1 {
        Field::Number(number) => *number = integer(number.cast_signed(), random).cast_unsigned(),
        Field::Float(word) => change_word(word, random),
        Field::Bytes(bytes) if !wants_name && bytes.len() >= 4 => {
            change_word(bytes.as_chunks_mut().0.choose_mut(random)?, random);
        }
        field => *field = other,
    }
    Some(encode(&model))
}

fn is_name(bytes: &[u8]) -> bool {
    bytes.iter().all(u8::is_ascii_graphic)
}

fn leaves(message: &mut Message) -> Vec<&mut (u64, Field)> {
    fn of(entry: &mut (u64, Field)) -> Vec<&mut (u64, Field)> {
        match entry {
            (_, Field::Message(inner)) => leaves(inner),
            leaf => vec![leaf],
        }
    }
    message.iter_mut().flat_map(of).collect()
}

fn decode(mut bytes: &[u8], depth: usize) -> Option<Message> {
    let mut message = Vec::new();
    while !bytes.is_empty() {
        let key = decode_varint(&mut bytes).ok().filter(|key| (1..32).contains(&(key >> 3)))?;
        let field = match key & 7 {
            0 => Field::Number(decode_varint(&mut bytes).ok()?),
            2 => {
                let len = decode_varint(&mut bytes).ok()? as usize;
                let inner = bytes.split_off(..len)?;
                let decoded = (depth < MAX_DEPTH && !is_name(inner)).then(|| decode(inner, depth + 1)).flatten();
                decoded.map_or_else(|| Field::Bytes(inner.to_vec()), Field::Message)
            }
            5 => Field::Float(*bytes.split_off(..4)?.first_chunk()?),
            _ => return None,
        };
        message.push((key, field));
    }
    Some(message)
}

fn encode(message: &Message) -> Vec<u8> {
    let mut bytes = Vec::new();
    let with_len = |inner: &[u8], bytes: &mut Vec<u8>| {
        encode_varint(inner.len() as u64, bytes);
        bytes.extend(inner);
    };
    for (key, field) in message {
        encode_varint(*key, &mut bytes);
        match field {
            Field::Number(number) => encode_varint(*number, &mut bytes),
            Field::Float(word) => bytes.extend(word),
            Field::Bytes(inner) => with_len(inner, &mut bytes),
            Field::Message(inner) => with_len(&encode(inner), &mut bytes),
        }
    }
    bytes
}
