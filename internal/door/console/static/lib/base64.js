// The API's JSON has bytes in base64.

export function encodeBytes(bytes) {
  let binary = '';
  for (let i = 0; i < bytes.length; i += 8192) binary += String.fromCharCode(...bytes.subarray(i, i + 8192));
  return btoa(binary);
}

export function decodeBytes(base64 = '') {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

export const encodeText = (text) => encodeBytes(new TextEncoder().encode(text));

/** Bytes that are not UTF-8 become U+FFFD. */
export const decodeText = (base64) => new TextDecoder().decode(decodeBytes(base64));
