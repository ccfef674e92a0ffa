import type { Dashboard, DataQuery, Panel, RowPanel } from "@grafana/schema";

/** JSON has an enum's values, and not the enum. */
type AsJson<T> = T extends string
  ? `${T}`
  : T extends number
    ? number
    : T extends object
      ? { [Key in keyof T]: AsJson<T[Key]> }
      : T;

/** The schema leaves a query's own fields to its data source. */
type Query = Partial<DataQuery> & { expr: string; legendFormat: string; instant?: boolean; range?: boolean };

export type Board = AsJson<
  Omit<Dashboard, "panels" | "schemaVersion"> & {
    panels: (RowPanel | (Omit<Panel, "targets"> & { targets: Query[] }))[];
  }
> & { schemaVersion: 41 };
