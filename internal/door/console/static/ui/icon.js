import { h } from '../lib/dom.js';

const ring = 'M3 12a9 9 0 1 0 18 0 9 9 0 1 0-18 0';

// Strokes on a grid of 24.
const paths = {
  alert: 'M12 4 2.5 20h19zM12 10v4m0 3v.01',
  bell: 'M4 17h16l-2-3v-4a6 6 0 0 0-12 0v4zm6 3.5h4',
  chart: 'M4 4v16h16M8 15l4-5 3 3 5-7',
  check: 'm5 12.5 4.5 4.5L19 7.5',
  clock: `${ring}M12 7v5l3 2`,
  close: 'm6 6 12 12M18 6 6 18',
  copy: 'M9 9h11v11H9zM5 15H4V4h11v1',
  data: 'M4 6c0-4 16-4 16 0S4 10 4 6v12c0 4 16 4 16 0V6M4 12c0 4 16 4 16 0',
  deploy: 'm12 3 8 4.5v9L12 21l-8-4.5v-9zM12 9v6m-3-3h6',
  down: 'm6 9 6 6 6-6',
  download: 'M12 4v11m-4.5-4.5L12 15l4.5-4.5M4 20h16',
  dump: 'M3 4h18v5H3zm2 5v11h14V9m-9 4h4',
  edit: 'M4 20h4L20 8l-4-4L4 16zm9.5-13.5 4 4',
  flame: 'M12 3c1 4 6 6 6 12a6 6 0 0 1-12 0c0-2 1-3.5 2.5-5 .5 1.5 1 2 2 2.5C10 9 10.5 5.5 12 3z',
  folder: 'M3 5h6l2 3h10v11H3z',
  globe: `${ring}h18M12 3c-5 5-5 13 0 18 5-5 5-13 0-18`,
  info: `${ring}M12 11v5m0-8v.01`,
  key: 'M3 15.5a4.5 4.5 0 1 0 9 0 4.5 4.5 0 1 0-9 0m7.8-3.3L20 3m-4 4 3 3',
  left: 'm15 6-6 6 6 6',
  logout: 'M10 4H4v16h6m0-8h11m-4-4 4 4-4 4',
  menu: 'M4 6h16M4 12h16M4 18h16',
  moon: 'M20 14.5A8.5 8.5 0 1 1 9.5 4 7 7 0 0 0 20 14.5z',
  more: 'M4.5 12a.5.5 0 1 0 1 0 .5.5 0 1 0-1 0m7 0a.5.5 0 1 0 1 0 .5.5 0 1 0-1 0m7 0a.5.5 0 1 0 1 0 .5.5 0 1 0-1 0',
  node: 'M3 4h18v7H3zm0 9h18v7H3zm4-5.5v.01m0 9v.01',
  ok: `${ring}m5 .5 3 3 5-6`,
  overview: 'M4 4h7v9H4zm11 0h5v5h-5zM4 17h7v3H4zm11-4h5v7h-5z',
  pause: 'M8 5v14m8-14v14',
  plan: 'm3 6 2 2 3-4m-5 10 2 2 3-4m4-6h9m-9 7h9m-9 7h9',
  play: 'M7 4v16l13-8z',
  plus: 'M12 5v14M5 12h14',
  recover: `${ring}m5 0a4 4 0 1 0 8 0 4 4 0 1 0-8 0M5.6 5.6l3.6 3.6m5.6 5.6 3.6 3.6m0-12.8-3.6 3.6m-5.6 5.6-3.6 3.6`,
  refresh: 'M20 12a8 8 0 1 1-2.5-5.8L20 8.5M20 4v4.5h-4.5',
  right: 'm9 6 6 6-6 6',
  scale: 'M4 8h15m-4-4 4 4-4 4m5 4H5m4-4-4 4 4 4',
  search: 'M4 10.5a6.5 6.5 0 1 0 13 0 6.5 6.5 0 1 0-13 0M15.5 15.5 20 20',
  settings: 'M4 7h9m4 0h3M4 17h3m4 0h9M13 7a2 2 0 1 0 4 0 2 2 0 1 0-4 0M7 17a2 2 0 1 0 4 0 2 2 0 1 0-4 0',
  shard: 'm12 3 9 5-9 5-9-5zm-9 9.5 9 5 9-5M3 16.5l9 5 9-5',
  shield: 'm12 3 8 3v6c0 4.5-3.5 7.5-8 9-4.5-1.5-8-4.5-8-9V6z',
  sun: 'M8 12a4 4 0 1 0 8 0 4 4 0 1 0-8 0m4-9v1.5m0 15V21m-9-9h1.5m15 0H21M5.6 5.6l1.1 1.1m10.6 10.6 1.1 1.1m0-12.8-1.1 1.1M6.7 17.3l-1.1 1.1',
  trash: 'M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13',
  up: 'm6 15 6-6 6 6',
  user: 'M8 8a4 4 0 1 0 8 0 4 4 0 1 0-8 0M4 21c0-8 16-8 16 0',
  zone: 'M12 21c-4-4-7-7.5-7-11a7 7 0 0 1 14 0c0 3.5-3 7-7 11zM9.5 10a2.5 2.5 0 1 0 5 0 2.5 2.5 0 1 0-5 0',
};

/** An icon is decoration: what it means must also be there as text. */
export const icon = (name) => h('svg.icon', { viewBox: '0 0 24 24', 'aria-hidden': true }, h('path', { d: paths[name] }));

export const logo = () => h('span.logo', h('img', { src: 'console/logo.svg', alt: '', width: 28, height: 28 }), 'Patchouli');
