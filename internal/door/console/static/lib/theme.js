// Light or dark: the system's choice, until the user makes one.

const storageKey = 'patchouli.theme';

export const isDark = () => (localStorage.getItem(storageKey) ?? (matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light')) === 'dark';

export function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(storageKey) ?? '';
}

export function toggleTheme() {
  localStorage.setItem(storageKey, isDark() ? 'light' : 'dark');
  applyTheme();
}
