/** The browser has long begun to save the file by then. */
const linkLife = 60_000;

/** Has the browser download a blob. */
export function save(blob, name) {
  const link = Object.assign(document.createElement('a'), { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), linkLife);
}
