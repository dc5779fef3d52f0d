import { html } from '../view.js'

const PATHS = {
  home: 'M4 11l8-7 8 7v9h-5v-6H9v6H4z',
  note: 'M6 4h12v16l-6-4-6 4z',
  talk: 'M4 5h16v11H10l-4 4v-4H4z',
  target: 'M12 4a8 8 0 100 16 8 8 0 000-16zM12 9a3 3 0 100 6 3 3 0 000-6z',
  book: 'M12 6c-2-2-5-2-8-2v14c3 0 6 0 8 2 2-2 5-2 8-2V4c-3 0-6 0-8 2zv14',
  calendar: 'M4 6h16v14H4zM4 10h16M8 3v5M16 3v5',
  sliders: 'M4 7h16M4 17h16M9 4v6M15 14v6',
  sun: 'M12 8a4 4 0 100 8 4 4 0 000-8zM12 2v2M12 20v2M2 12h2M20 12h2M5 5l1.5 1.5M19 5l-1.5 1.5M5 19l1.5-1.5M19 19l-1.5-1.5',
  moon: 'M20 14A8 8 0 1110 4a7 7 0 0010 10z',
  search: 'M11 4a7 7 0 100 14 7 7 0 000-14zM16 16l5 5',
  pin: 'M9 4h6l-1 6 4 4H6l4-4zM12 14v7',
  folder: 'M3 6h6l2 2h10v11H3z',
  file: 'M6 3h8l4 4v14H6zM14 3v4h4',
  close: 'M6 6l12 12M18 6L6 18',
}

/** @param {{name: keyof PATHS}} props */
export const Icon = ({ name }) =>
  html`<svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d=${PATHS[name]} /></svg>`
