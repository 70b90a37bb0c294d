// Reads and writes NumPy .npz archives of tensors: { name, type, dims, bytes }.
import { crc32, inflateRawSync } from "node:zlib";

const DESCRIPTORS = {
  bool: "|b1",
  int8: "|i1",
  uint8: "|u1",
  int16: "<i2",
  uint16: "<u2",
  int32: "<i4",
  uint32: "<u4",
  int64: "<i8",
  uint64: "<u8",
  float16: "<f2",
  float32: "<f4",
  float64: "<f8",
};
const NPY_MAGIC = "\x93NUMPY";
const LOCAL_HEADER = Buffer.from("PK\x03\x04");
const DIRECTORY_ENTRY = Buffer.from("PK\x01\x02");
const DIRECTORY_END = Buffer.from("PK\x05\x06");
const DEFLATED = 8;
const UTF8_NAMES = 0x800;

function fromFortranOrder(bytes, dims, width) {
  const ordered = Buffer.alloc(bytes.length);
  for (let source = 0; source * width < bytes.length; source++) {
    let rest = source;
    let target = 0;
    for (const dim of dims) {
      target = target * dim + (rest % dim);
      rest = Math.floor(rest / dim);
    }
    bytes.copy(ordered, target * width, source * width, (source + 1) * width);
  }
  return ordered;
}

function readNpy(name, file) {
  if (file.toString("latin1", 0, 6) !== NPY_MAGIC) throw new Error(`${name} is not a NumPy array`);
  const lengthWidth = file[6] === 1 ? 2 : 4;
  const dataStart = 8 + lengthWidth + file.readUIntLE(8, lengthWidth);
  const header = file.toString("latin1", 8 + lengthWidth, dataStart);
  const descriptor = header.match(/'descr':\s*'([^']*)'/)?.[1];
  const type = Object.keys(DESCRIPTORS).find((key) => DESCRIPTORS[key] === descriptor);
  if (!type) throw new Error(`${name} has the unsupported element type ${descriptor}`);
  const dims = (header.match(/'shape':\s*\(([^)]*)\)/)[1].match(/\d+/g) ?? []).map(Number);
  let bytes = file.subarray(dataStart);
  if (/'fortran_order':\s*True/.test(header)) {
    bytes = fromFortranOrder(bytes, dims, Number(descriptor.slice(2)));
  }
  return { name, type, dims, bytes: new Uint8Array(bytes) };
}

function writeNpy({ name, type, dims, bytes }) {
  const descriptor = DESCRIPTORS[type];
  if (!descriptor) throw new Error(`${name} has the unsupported element type ${type}`);
  const shape = dims.map((dim) => `${dim},`).join(" ");
  const fields = `{'descr': '${descriptor}', 'fortran_order': False, 'shape': (${shape}), }`;
  const prefix = Buffer.from(`${NPY_MAGIC}\x01\x00\x00\x00`, "latin1");
  const length = Math.ceil((prefix.length + fields.length + 1) / 64) * 64 - prefix.length;
  prefix.writeUInt16LE(length, 8);
  return Buffer.concat([prefix, Buffer.from(`${fields.padEnd(length - 1)}\n`), bytes]);
}

export function readNpz(archive) {
  const end = archive.lastIndexOf(DIRECTORY_END);
  if (end < 0) throw new Error("not an .npz archive");
  const tensors = [];
  let entry = archive.readUInt32LE(end + 16);
  for (let left = archive.readUInt16LE(end + 10); left > 0; left--) {
    const nameEnd = entry + 46 + archive.readUInt16LE(entry + 28);
    const name = archive.toString("utf8", entry + 46, nameEnd).replace(/\.npy$/, "");
    const local = archive.readUInt32LE(entry + 42);
    const start = local + 30 + archive.readUInt16LE(local + 26) + archive.readUInt16LE(local + 28);
    const stored = archive.subarray(start, start + archive.readUInt32LE(entry + 20));
    const file = archive.readUInt16LE(entry + 10) === DEFLATED ? inflateRawSync(stored) : stored;
    if (crc32(file) !== archive.readUInt32LE(entry + 16)) throw new Error(`${name} is damaged`);
    tensors.push(readNpy(name, file));
    entry = nameEnd + archive.readUInt16LE(entry + 30) + archive.readUInt16LE(entry + 32);
  }
  return tensors;
}

export function writeNpz(tensors) {
  const members = [];
  const directory = [];
  let offset = 0;
  for (const tensor of tensors) {
    const name = Buffer.from(`${tensor.name}.npy`);
    const file = writeNpy(tensor);
    // A member's header and its directory entry share these fields.
    const shared = Buffer.alloc(26);
    shared.writeUInt16LE(20, 0); // Zip version 2.0
    shared.writeUInt16LE(UTF8_NAMES, 2);
    shared.writeUInt16LE(0x21, 8); // 1980-01-01
    shared.writeUInt32LE(crc32(file), 10);
    shared.writeUInt32LE(file.length, 14);
    shared.writeUInt32LE(file.length, 18);
    shared.writeUInt16LE(name.length, 22);
    const location = Buffer.alloc(14);
    location.writeUInt32LE(offset, 10);
    const member = Buffer.concat([LOCAL_HEADER, shared, name, file]);
    members.push(member);
    directory.push(DIRECTORY_ENTRY, shared.subarray(0, 2), shared, location, name);
    offset += member.length;
  }
  const entries = Buffer.concat(directory);
  const end = Buffer.concat([DIRECTORY_END], 22);
  end.writeUInt16LE(tensors.length, 8);
  end.writeUInt16LE(tensors.length, 10);
  end.writeUInt32LE(entries.length, 12);
  end.writeUInt32LE(offset, 16);
  return Buffer.concat([...members, entries, end]);
}
